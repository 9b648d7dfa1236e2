"""Decides which of a table's rules are tested with each day of a backfill.

A rule about one row at a time is tested on the day's rows alone, since the days that are still to
come may be the very reason for the backfill. A rule about the whole table is tested with each day
from the moment that it holds, so that no day can break it, and once more at the end.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date

from napkin_core.common.days import Window
from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name
from napkin_core.diagnostics import DatabaseError, Place, Severity
from napkin_core.plan.audits import Audit, Audits
from napkin_core.plan.programs import PAST
from napkin_core.project.assertions import assertions_of
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.run.backfills.builds import DaysProgram
from napkin_core.warehouses.model import Session


class DayRules:
    """A table's rules, sorted by when to test them. Each is known by its place in the spec."""

    def __init__(self, project: Project, table: Table, is_copy: bool = False) -> None:
        self._dated: set[Place] = set()
        """The rules that name the day themselves, by `date_parameter`."""
        self._spanning: set[Place] = set()
        self._unique: set[Place] = set()
        self._left_out: set[Place] = set()
        """The rules that mean nothing on a copy, which has only some of the table's days."""
        self._holding: set[tuple[Place, str]] = set()
        time = table.create_action.timestamp_column.lower()
        if time not in map(str.lower, table.key):
            self._unique.add(table.key_at(Table.written_key))
        parameter = re.compile(rf"(?i)@{re.escape(table.create_action.date_parameter or '?')}\b")
        for assertion in assertions_of(table):
            kind, place = assertion.kind, assertion.kind_at
            texts = (project.scripts.render(table, text) for text in assertion.texts.values())
            is_dated = any(parameter.search(text.value) for text in texts)
            if is_copy and (assertion.is_query or (kind == "row_count" and not is_dated)):
                self._left_out.add(place)
            elif is_dated:
                self._dated.add(place)
            elif kind == "unique" and time not in map(str.lower, assertion.unique):
                self._unique.add(place)
            elif kind == "row_count" or assertion.is_query:
                self._spanning.add(place)
        self._spanning |= self._unique

    @property
    def has_dated(self) -> bool:
        return bool(self._dated)

    def dated(self, rules: Iterable[Audit]) -> Iterator[Audit]:
        return (rule for rule in rules if rule.place in self._dated)

    def of_whole_table(self, rules: Iterable[Audit]) -> Iterator[Audit]:
        return filter(self._spans_days, rules)

    def of_day(
        self, program: DaysProgram, rows_at: Name, rules: Iterable[Audit]
    ) -> Iterator[Audit]:
        for rule in rules:
            is_held = (rule.place, rule.breach) in self._holding
            if rule.place in self._dated:
                yield rule
            elif not self._spans_days(rule) and rule.place not in self._left_out:
                yield _narrowed(program, rule)
            elif is_held or (program.is_init and rule.place in self._unique):
                so_far = self._so_far(program, rows_at, program.days.until)
                yield next(twin for twin in so_far if twin[:3] == rule[:3])

    def of_swap(self, program: DaysProgram, rules: Iterable[Audit]) -> Iterator[Audit]:
        for rule in rules:
            if rule.place not in self._dated:
                yield rule if self._spans_days(rule) else _narrowed(program, rule)

    def note_rules_that_hold(self, session: Session, program: DaysProgram) -> None:
        """Notes the whole-table rules that hold now. Call it outside a transaction."""
        name = program.table.db_name
        if not self._spanning or not session.relation(name):
            return
        program.shape = session.columns(name)
        for rule in self._so_far(program, session.unfiltered(name), program.days.cutoff):
            if rule.severity is Severity.ERROR and (rule.place, rule.breach) not in self._holding:
                query = rule.query.value
                sql = query if rule.raises else f"SELECT 1 FROM (\n{query}\n) AS offending LIMIT 1"
                # A rule may raise an error, which would spoil a transaction.
                with suppress(DatabaseError):
                    if not session.fetch(sql) or rule.raises:
                        self._holding.add((rule.place, rule.breach))

    def _so_far(self, program: DaysProgram, rows_at: Name, until: date) -> Iterator[Audit]:
        """In a table that reads its past, the later days rest on rows that are being replaced."""
        rules = Audits(program, program.past_name if program.past else rows_at, program.shape)
        earlier = f"{program.dialect.sql(rows_at)} WHERE {program.within([Window(until=until)])}"
        opening = f"WITH {PAST} AS (SELECT * FROM {earlier}) SELECT * FROM (\n"
        for rule in self.of_whole_table([*rules.of_contract(), *rules.of_assertions()]):
            yield _wrapped(rule, opening, "\n) AS so_far") if program.past else rule

    def _spans_days(self, rule: Audit) -> bool:
        return rule.place in self._spanning and not rule.condition


def _narrowed(program: DaysProgram, rule: Audit) -> Audit:
    inside = f"({program.time} IS NULL OR {program.within()})"
    rule = rule._replace(condition=rule.condition and f"({rule.condition}) AND {inside}")
    return _wrapped(rule, "SELECT * FROM (\n", f"\n) AS of_the_days WHERE {inside}")


def _wrapped(rule: Audit, opening: str, ending: str) -> Audit:
    pieces = [Text.made_at(opening, rule.place), rule.query, Text.made_at(ending, rule.place)]
    return rule._replace(query=Text.join(pieces))
