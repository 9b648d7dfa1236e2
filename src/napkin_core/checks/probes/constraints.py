"""The constraints that generated rows must obey, and the values that are worth trying."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from napkin_core.checks.probes import datasets
from napkin_core.checks.probes.datasets import Dataset, ForeignKey, Root, is_root
from napkin_core.checks.probes.predicate_hints import ColumnPath, PredicateHints
from napkin_core.checks.probes.runner import ProbeRunner
from napkin_core.checks.probes.value_domains import ValueDomain, as_moment
from napkin_core.diagnostics import Diagnostic, InputError, internal_errors_in
from napkin_core.project.entries import Entry, Table
from napkin_core.sandbox.execution.database import Row, RunError
from napkin_core.sandbox.script_transpiler import gap_at
from napkin_core.sql.parser.script import Script
from napkin_core.sql.types.columns import Declaration
from napkin_core.sql.types.sql_type import SqlType

EARLIEST_NOW = datetime(2025, 3, 17, 12, tzinfo=UTC)
DAYS = 3
"""How many days are built of a table that makes one day at a time."""
OFFENDERS = "napkin offenders"

Tables = Collection[Table] | None


class Constraints:
    """What a whole project says about its roots: their keys, their domains and their hints."""

    def __init__(self, runner: ProbeRunner, tables: Iterable[Table]) -> None:
        self.runner = runner
        self.hints = PredicateHints(runner.dry_runs)
        self._roots: dict[Entry, Root | None] = {}
        self._domains: dict[object, ValueDomain] = {}
        self._tables = runner.tables_for(tables)
        self._set_clock(EARLIEST_NOW)
        self.internal_errors: dict[Table, list[Diagnostic]] = {}
        for table in self._tables:
            try:
                self._learn_hints(table)
            except Exception as error:
                # The other tables are probed all the same, with fewer values to try.
                self.internal_errors[table] = internal_errors_in(runner.explained(error, table))
        # The rows lie in the clock's past, as real ones do.
        texts = (table_hint.hint.text for table_hint in self.hints.everything())
        named = (as_moment(text) for text in texts if len(text) > 7)
        noons = (m.replace(hour=12, tzinfo=UTC) for m in named if m and m.year < 2090)
        self._set_clock(max([EARLIEST_NOW, *(noon + timedelta(20) for noon in noons)]))
        for root in self.roots_above(self._tables):
            for link in root.links:
                for position, name in zip(link.columns, link.parent_columns, strict=True):
                    own = ColumnPath(root.entry, root.shape.names[position])
                    self.hints.equate([own], [ColumnPath(link.parent, name)])

    def _set_clock(self, now: datetime) -> None:
        self.runner.database.now = now
        self.runner.builder.days = [now.date() - timedelta(ago) for ago in range(DAYS, 0, -1)]

    def _learn_hints(self, table: Table) -> None:
        builder, sql = self.runner.builder, self.runner.project.sql(table)
        for script in (*sql.first, *sql.update):
            # A table that cannot be compiled says so when it is built.
            with suppress(InputError):
                texts = {name: [str(v)] for name, v in builder.parameters.given(table).items()}
                # Beside a date, a number stands for so many days ago.
                texts |= {name: ["2", "1"] for name in builder.parameters.made_up(table, script)}
                self.hints.learn(table, script, builder.analysis_of(table, script), texts)
        self.hints.learn_settings(table)

    def roots_above(self, tables: Iterable[Entry]) -> list[Root]:
        return [root for entry in self.runner.graph.ordered(tables) if (root := self.root(entry))]

    def has_rows_for(self, entry: Entry) -> bool:
        return entry in self._tables or self.root(entry) is not None

    def root(self, entry: Entry) -> Root | None:
        """None for a table that SQL builds, and for one of which too little is known."""
        if entry not in self._roots:
            self._roots[entry] = None
            shape = self.runner.dry_runs.shape_of(entry) if is_root(entry) and entry.key else None
            if shape and shape.is_complete:
                self._roots[entry] = root = datasets.read_root(self.runner.project, entry, shape)
                root.links += [key for link in root.links for key in self._to_origin(root, link)]
                root.links += [found for link in root.links for found in self._implied(link)]
        return self._roots[entry]

    def _to_origin(self, root: Root, link: ForeignKey) -> Iterator[ForeignKey]:
        """A foreign key to a built table's column is one to the root column behind that."""
        if is_root(link.parent) or link.parent not in self._tables or len(link.columns) > 1:
            return
        origins = self.hints.origins(ColumnPath(link.parent, link.parent_columns[0]))
        if len(origins) == 1 and (parent := self.root(origins[0].entry)):
            theirs = parent.shape.columns[parent.position(origins[0].column)]
            if theirs.type.family is root.shape.columns[link.columns[0]].type.family:
                yield ForeignKey(link.columns, parent.entry, (theirs.name,))

    def _implied(self, link: ForeignKey) -> Iterator[ForeignKey]:
        """Foreign keys to grandparents, for a query that reads the two ends and not the middle."""
        if parent := self.root(link.parent):
            own = dict(zip(map(parent.position, link.parent_columns), link.columns, strict=True))
            for further in (each for each in parent.links if own.keys() >= set(each.columns)):
                columns = tuple(own[n] for n in further.columns)
                yield further._replace(columns=columns, is_implied=True)

    def domain(
        self, source: ColumnPath, kind: SqlType, declared: Declaration, tables: Tables = None
    ) -> ValueDomain:
        """The values of a column, with the hints of some tables or, by default, of all."""
        known = self.hints.about(source)
        hints = tuple(dict.fromkeys(c.hint for c in known if tables is None or c.table in tables))
        if (source, kind, hints) not in self._domains:
            dialect, now = self.runner.project.dialect, self.runner.now
            self._domains[source, kind, hints] = ValueDomain(kind, declared, hints, dialect, now)
        return self._domains[source, kind, hints]

    def column_domain(self, root: Root, position: int, tables: Tables = None) -> ValueDomain:
        column = root.shape.columns[position]
        path = ColumnPath(root.entry, column.name)
        return self.domain(path, column.type, root.declaration(position), tables)

    def within_checks(self, root: Root, rows: list[Row]) -> list[Row]:
        """The rows that pass the root's CHECKs and assertions. None do if one cannot be run."""
        for script in root.offenders:
            self.runner.load(Dataset({root: rows}))
            try:
                self._finds_offenders(root.entry, script)
            except (RunError, InputError):
                return []
            names = [root.shape.names[position] for position in root.unique[0]]
            barred = set(self.runner.database.rows(OFFENDERS, names))
            rows = [row for row in rows if tuple(row[n] for n in root.unique[0]) not in barred]
        return rows

    def _finds_offenders(self, entry: Entry, script: Script) -> bool:
        reader = entry if isinstance(entry, Table) else self._tables[0]
        compiled = self.runner.builder.compile(reader, script)
        if compiled.fidelity_gaps:
            raise InputError(compiled.fidelity_gaps[0].diagnostic)
        return bool(self.runner.database.build(OFFENDERS, compiled))

    def is_possible(self, dataset: Dataset, above: list[Table]) -> bool:
        """Whether a real run would publish these tables as they stand in the test database.

        Raises a gap where that depends on an assertion that cannot be tried.
        """
        runner = self.runner
        guards = [(root.entry, script) for root in dataset for script in root.offenders]
        guards += [(t, script) for t in above for script in datasets.guards_of(runner.project, t)]
        links = [(root, link) for root in dataset for link in root.links if link.parent in above]
        try:
            return not (
                any(self._has_orphans(root, link) for root, link in links)
                or any(runner.inspector(table).is_refused() for table in above)
                or any(self._finds_offenders(entry, script) for entry, script in guards)
            )
        except InputError as error:
            message = "a fault shows on rows that this rule may forbid, but it is not tried"
            raise InputError(gap_at(error.diagnostics[0].place, f"{message}: {error}")) from None

    def _has_orphans(self, root: Root, link: ForeignKey) -> bool:
        database, label = self.runner.database, self.runner.builder.label
        own = database.rows(label(root.entry), [root.shape.names[n] for n in link.columns])
        theirs = database.rows(label(link.parent), link.parent_columns)
        return any(None not in key and key not in theirs for key in own)
