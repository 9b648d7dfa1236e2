"""Finds the columns of intermediate tables that no table of the spec reads."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from napkin_core.authoring.optimize.drafts import Draft
from napkin_core.authoring.optimize.search import analyses_of
from napkin_core.authoring.optimize.unused_columns import needed_fields
from napkin_core.diagnostics import Diagnostic, Place, Severity, listing
from napkin_core.project.entries import Entry, Table
from napkin_core.sandbox.dry_runs import DryRuns

Reading = dict[Entry, set[str]]
"""The columns read of each input. One that is missing may be read in full."""


class TableColumns:
    def __init__(self, dry_runs: DryRuns) -> None:
        self._dry_runs = dry_runs
        self._project = project = dry_runs.project
        self._readings: dict[Table, Reading] = {}
        self._readers: dict[Entry, list[Table]] = defaultdict(list)
        for table in project.tables.values():
            for entry in {*project.sql(table).inputs, *project.graph.parents[table]}:
                self._readers[entry].append(table)

    def unread(self, table: Table) -> Iterator[Diagnostic]:
        readers = self._readers[table]
        readings = [self._reading(reader) for reader in readers]
        if readers in ([], [table]) or not all(table in reading for reading in readings):
            return
        read = {name for reading in readings for name in reading[table]}
        read |= {name.lower() for name in (*table.key, table.create_action.timestamp_column)}
        if names := [n for n in self._dry_runs.shape_of(table).names if n.lower() not in read]:
            message = f"no table of the spec reads these columns of {table.name}: {listing(names)}"
            hint = "something outside the spec may, so napkin never removes them"
            place = Place(self._project.file_of(table)) if table.is_made_by_sql else table.place
            yield Diagnostic("unread-column", message, place, hint, Severity.WARNING)

    def _reading(self, reader: Table) -> Reading:
        if reader not in self._readings:
            self._readings[reader] = self._read_by(reader) if self._is_clear(reader) else {}
        return self._readings[reader]

    def _is_clear(self, reader: Table) -> bool:
        run, sql = self._dry_runs.of(reader), self._project.sql(reader)
        if run.has_failed or run.blocked_by:
            return False
        texts = [script.text for script in (*sql.first, *sql.update)]
        sources = self._project.scripts.sources(reader)
        return all(Draft(text.locate(0).file, text).is_all_in(texts) for text in sources)

    def _read_by(self, reader: Table) -> Reading:
        """Less the inputs that a hook, a routine or anything but a resolved query also names."""
        sql, found = self._project.sql(reader), defaultdict[Entry, set[str]](set)
        unexplained = Counter(entry for read in sql.reads for entry in read.match.entries)
        for script in (*sql.first, *sql.update):
            for analysis, readers in analyses_of(self._dry_runs, reader, script):
                needed = needed_fields(analysis, readers)
                for relation in analysis.relations.values():
                    alias = relation.node.args.get("alias")
                    match = relation.table and self._project.find(relation.table[0], reader)
                    for entry in match.entries if match and not (alias and alias.columns) else ():
                        found[entry] |= {
                            f.name.lower() for f in relation.output.fields if f in needed
                        }
                        unexplained[entry] -= 1
        return {entry: names for entry, names in found.items() if unexplained[entry] <= 0}
