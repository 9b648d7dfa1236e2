"""Dry-runs the tables of a project, passing columns down the graph."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Any

from napkin_core.common.files import shown
from napkin_core.common.flags import Request
from napkin_core.common.graph import Graph
from napkin_core.common.names import Name
from napkin_core.common.parallel import WorkQueue
from napkin_core.common.redaction import Redactor
from napkin_core.common.yaml.document import Map
from napkin_core.diagnostics import Diagnostic, InputError, Severity, internal_errors_in
from napkin_core.plan.user_sql import check_settings, writes_to_sources
from napkin_core.project.contents import Contents
from napkin_core.project.entries import Entry, Source, Table
from napkin_core.project.project import Project
from napkin_core.sandbox.binder import Binder, BindResult
from napkin_core.sandbox.cache import DryRunCache
from napkin_core.sandbox.connection import Sandbox
from napkin_core.sandbox.errors import explained, statements_behind
from napkin_core.sandbox.signatures import Signatures
from napkin_core.sandbox.stored_columns import seen_by_an_update, seen_by_readers
from napkin_core.sandbox.table_facts import (
    facts_as_stored,
    facts_of_first_build,
    facts_of_root,
    with_declarations,
)
from napkin_core.sql.analyzer.analysis import Context, InputTable
from napkin_core.sql.analyzer.coercion import common_supertype
from napkin_core.sql.dialect import Dialect
from napkin_core.sql.facts.tables import QueryFacts, TableFacts
from napkin_core.sql.parser.parsing import duckdb_size_error
from napkin_core.sql.parser.routines import Routine
from napkin_core.sql.parser.script import Script
from napkin_core.sql.types.columns import UNKNOWN_SHAPE, Shape, missing_column
from napkin_core.sql.types.comparison import differences
from napkin_core.sql.types.lineage import (
    ANY_COLUMN,
    LineageEdge,
    Mention,
    QueryLineage,
    anything_from,
    combined,
    through_table,
)
from napkin_core.sql.types.sql_type import SqlType


@dataclass
class DryRun:
    """The result of one table's dry run."""

    shape: Shape = UNKNOWN_SHAPE
    """The columns that the SQL gives."""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    blocked_by: tuple[Table, ...] = ()
    """The failed tables above it."""
    flows: QueryLineage | None = None
    facts: QueryFacts | None = None
    """What its SQL shows of the rows of a first build."""
    stored_facts: TableFacts | None = None
    """What it shows of the rows that the table holds at any time."""
    warnings: list[Diagnostic] = field(default_factory=list)
    """Of results that are probably wrong. They stop no run."""
    may_have_examples: bool = False
    """Rows could show one of those."""
    has_sure_columns: bool = False
    """It has failed, but only in statements that leave its columns as they are."""

    @property
    def blocks_readers(self) -> bool:
        return self.has_failed and not self.has_sure_columns

    @property
    def has_failed(self) -> bool:
        return any(diagnostic.is_error for diagnostic in self.diagnostics)

    @property
    def outline(self) -> str:
        """All of the result that bears on the tables below."""
        facts = self.stored_facts and self.stored_facts.digest
        return repr((self.shape, self.blocks_readers, self.blocked_by, facts))


class DryRuns:
    """The dry runs of a project's tables. Each is made when it is first asked for."""

    def __init__(self, project: Project, *, infers: bool = True) -> None:
        self.project = project
        self.infers = infers
        """Whether to work out facts and warnings, which take a third of the time."""
        self.sandbox = Sandbox(project.dialect)
        self.signatures = Signatures(project.library)
        self.traces = False
        """Lineage is worked out once it is asked for. To set this first saves a second run."""
        self.internal_errors: dict[Table, list[Diagnostic]] = {}
        """The errors of each table on which napkin has failed, in this process or in another."""
        self.queue = WorkQueue()
        """Shares work with the other processes that have loaded this project, if there are any."""
        self.cache = DryRunCache(project)
        self.contents = Contents(project)
        self._may_trace = False
        """Some lineage has been asked for, so a script that the cache lacks is traced at once."""
        self._done: dict[Entry, DryRun] = {}
        self._seen: set[Entry] = set()
        self._facts: dict[Entry, TableFacts] = {}

    def __reduce__(self) -> tuple[object, ...]:
        """A spawned helper loads the project for itself, and takes over what the cache holds."""
        project = self.project
        loading = (project.spec.request, project.masker, project.url)
        state = {"infers": self.infers, "traces": self.traces, "queue": self.queue}
        return _reloaded, (loading, project.cache.used), state

    def of(self, table: Table) -> DryRun:
        if table not in self._done:
            for entry in self.flow.ordered([table], self._seen):
                if isinstance(entry, Table):
                    self._done[entry] = self._run(entry)
        return self._done[table]

    def errors_behind(self, table: Table) -> list[Diagnostic]:
        """The further errors that a failed dry run would find, were its own errors ignored."""
        project, overlooked = self.project, self.project.code_settings.overlooked
        found: list[Diagnostic] = []
        errors = [d for d in self.of(table).diagnostics if d.is_error]
        try:
            while errors and table not in self.internal_errors:
                overlooked.update(errors)
                again = dict.fromkeys(self._attempt(table).diagnostics)
                errors = [d for d in again if d.is_error and not project.is_ignored(d, table)]
                found += errors
        except Exception as error:
            raised = explained(error, table.place, statements_behind(project, table))
            found += [d for d in raised if d.is_error and not project.is_ignored(d, table)]
        finally:
            overlooked.clear()
        return found

    def adopt(self, tables: Iterable[Table]) -> None:
        """Takes in tables that the project does not have, such as earlier versions of its own."""
        parents = dict(self.flow.parents)
        for table in tables:
            parents[table] = tuple(e for e in self.project.sql(table).inputs if e is not table)
        self.flow = Graph(parents)
        vars(self).pop("_by_name", None)

    def fail(self, table: Table, errors: list[Diagnostic]) -> None:
        """Records internal errors from a second run of the table, or from another process."""
        self.internal_errors[table] = errors
        self._done[table] = DryRun(diagnostics=list(errors))
        self._seen.add(table)

    def after_edit(
        self, edited: Collection[Table], old_graph: Graph[Entry]
    ) -> tuple["DryRuns", set[Table], bool]:
        """The dry runs after an edit of some tables' SQL. It keeps each that saw nothing change.

        Also gives the tables that it could not keep, and whether dependants see any difference.
        """
        new, project = DryRuns(self.project, infers=self.infers), self.project
        new.traces = self.traces
        if project.graph is old_graph:
            new.flow, new._cut = self.flow, self._cut
        stale = {*edited, *(t for t, _ in self._cut ^ new._cut if isinstance(t, Table))}
        altered: set[Entry] = set()
        for table in new.flow.ordered(project.stages.values()):
            if not isinstance(table, Table):
                continue
            before = self._done.get(table)
            is_cyclic = project.graph.cycle_through(table) or old_graph.cycle_through(table)
            if not before or is_cyclic or table in self.internal_errors:
                stale.add(table)
                altered.add(table)
            elif table in stale or not altered.isdisjoint(new.flow.parents[table]):
                stale.add(table)
                if before.outline != new.of(table).outline:
                    altered.add(table)
            else:
                new._done[table] = before
                new._seen.add(table)
        new.cache.untraced |= self.cache.untraced - stale
        return new, stale, bool(altered)

    def overlong(self, table: Table) -> Diagnostic | None:
        """A chain of operators in the table's SQL that is too long for DuckDB, if it has one."""
        sql = self.project.sql(table)
        scripts = (*sql.first, *sql.update)
        statements = (statement for script in scripts for statement in script.statements)
        return next(filter(None, (duckdb_size_error(s.tokens, s.text) for s in statements)), None)

    def has_unknown_inputs(self, table: Table) -> bool:
        """Whether a mistake in a table's SQL may hide some of the tables that it reads."""
        if not self.project.sql(table).is_readable:
            return True
        errors = (diagnostic for diagnostic in self.of(table).diagnostics if diagnostic.is_error)
        return any(
            error.code in ("syntax-error", "bad-script", "unknown-table") for error in errors
        )

    def require_sound(self, tables: Iterable[Table]) -> None:
        """Raises InputError if a table's dry run fails, or that of a table which blocks it."""
        for table in tables:
            causes = self.of(table).blocked_by or [table]
            if errors := [d for cause in causes for d in self.of(cause).diagnostics if d.is_error]:
                raise InputError(*errors)

    def shape_of(self, entry: Entry) -> Shape:
        """The columns that readers of an entry see: its contract, filled in from the dry run."""
        if isinstance(entry, Source):
            return _with_default_sizes(entry.shape, self.project.dialect)
        assert isinstance(entry, Table)
        run = self.of(entry)
        is_broken = run.blocks_readers or run.blocked_by
        return seen_by_readers(self.project, entry, UNKNOWN_SHAPE if is_broken else run.shape)

    def facts_of(self, entry: Entry) -> TableFacts:
        """What readers of an entry can rely on."""
        if entry not in self._facts:
            shape = self.shape_of(entry)
            if isinstance(entry, Table) and entry.is_made_by_sql:
                found = self.of(entry).stored_facts or TableFacts.unknown(shape.names)
                self._facts[entry] = with_declarations(self.project, entry, shape, found)
            else:
                self._facts[entry] = facts_of_root(self.project, entry, shape)
        return self._facts[entry]

    def root_named(self, name: str) -> Entry:
        """The root that facts call by this name."""
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> dict[str, Entry]:
        return {
            str(entry.name): entry for entry in (*self.project.graph.parents, *self.flow.parents)
        }

    def flows_of(self, table: Table) -> QueryLineage:
        """The table's lineage. A column that is not traced may hold anything that it reads."""
        self._may_trace = True
        self.of(table)
        if table in self.cache.untraced:
            self.cache.untraced.remove(table)
            traces, self.traces = self.traces, True
            try:
                self._done[table].flows = self._run(table).flows
            finally:
                self.traces = traces
            if table in self.internal_errors:
                self.fail(table, self.internal_errors[table])
        run, shape = self.of(table), self.shape_of(table)
        traced = run.flows if run.flows is not None and not run.has_failed else {}
        columns = [*shape.names, ANY_COLUMN] if shape.is_open else shape.names
        missing = [column for column in columns if column not in traced]
        if not missing:
            return traced
        reads = self.project.sql(table).reads
        unknown = anything_from((r.match.name, Mention(r.text, r.start, r.end)) for r in reads)
        return traced | dict.fromkeys(missing, traced.get(ANY_COLUMN, unknown))

    def shown_flows(self, table: Table) -> Iterator[tuple[str | None, Entry, LineageEdge]]:
        """Each edge into a column, with the entry that it starts at. None is a hidden stage."""
        project, flows = self.project, QueryLineage()
        entries: dict[Name, tuple[Entry, ...]] = {}
        stages = set(project.own_stages(table))
        order = Graph({s: [e for e in stages if e in self.flow.parents[s]] for s in stages})
        for stage in reversed(order.ordered([table])):
            own = QueryLineage()
            for column, edges in self.flows_of(stage).items():
                own[column] = []
                for edge in edges:
                    if match := project.find(edge.table, stage):
                        name = match.entries[0].name if match.entries[0].stage else edge.table
                        entries[name] = match.entries
                        own[column].append(edge._replace(table=name))
            flows = own if stage is table else through_table(flows, stage.name, own)
        for column, edges in flows.items():
            for edge in edges:
                shown = (entry.shown_as for entry in entries[edge.table])
                yield from ((column, entry, edge) for entry in shown if not entry.is_hidden)

    def binder(self, table: Table, own_shape: Callable[[], Shape]) -> Binder:
        """What dry-runs SQL that sees the table's inputs. `own_shape` gives its own columns."""
        project, inputs = self.project, dict[Name, InputTable]()

        def find_table(name: Name) -> InputTable:
            match = project.find(name, table)
            if match is None:
                return InputTable(name, UNKNOWN_SHAPE)
            entry = match.entries[-1]
            if entry is table:
                return InputTable(match.name, own_shape())
            if name not in inputs:
                facts = None
                if isinstance(entry, Table) and (table, entry) in self._cut:
                    shape = entry.contract or UNKNOWN_SHAPE
                else:
                    shape = self.shape_of(entry)
                    facts = partial(self.facts_of, entry) if len(match.entries) == 1 else None
                origin, is_source = partial(self._origin, entry), isinstance(entry, Source)
                inputs[name] = InputTable(match.name, shape, origin, is_source, facts)
            return inputs[name]

        signatures = Signatures(table.library) if table.library else self.signatures
        variables = project.parameters | (table.stage.variables if table.stage else {})
        if parameter := table.create_action.date_parameter:
            variables.setdefault(f"@{parameter.lower()}", SqlType("DATE"))
        context = Context(
            project.dialect,
            self.sandbox.duckdb_types,
            find_table,
            variables,
            functions=signatures.seen_from(table.name),
            validator=project.dialect.validator,
            declared_columns=lambda name: getattr(project.catalog.named(name), "declared", None),
            user_types=table.stage.user_types if table.stage else {},
        )
        is_ignored = partial(project.is_ignored, table=table)
        return Binder(context, self.sandbox, is_ignored, signatures)

    def binder_for(self, routine: Routine) -> Binder:
        """What dry-runs a routine's body and its tests."""
        binder = self.binder(Table(routine.name, routine.place, Map(routine.place)), Shape)
        functions = self.signatures.seen_from(routine.name, with_helpers=True)
        context = replace(binder.context, functions=functions, routines=dict(routine.helpers))
        return replace(binder, context=context)

    def _origin(self, entry: Entry) -> str:
        is_declared = entry.declared is not None
        file = entry.schema_file or entry.place.file if is_declared else self.project.file_of(entry)
        return shown(file)

    @cached_property
    def by_db_name(self) -> dict[Name, Entry]:
        return {entry.db_name: entry for entry in self.project.graph.parents}

    @cached_property
    def _cut(self) -> set[tuple[Entry, Entry]]:
        """Reads that `ignore_deps` cuts out of a circle. Only a contract can tell their columns."""
        project = self.project
        tables = [t for t in project.tables.values() if t.ignore_deps]
        if not tables:
            return set()
        reads = Graph[Entry]({t: project.sql(t).inputs for t in project.tables.values()})
        return {
            (table, entry)
            for table in tables
            for entry in project.sql(table).inputs
            if entry not in project.graph.parents[table] and table in reads.upstream([entry])
        }

    @cached_property
    def flow(self) -> Graph[Entry]:
        """The order in which columns become known. A member of a cycle waits for nothing."""
        parents: dict[Entry, list[Entry]] = {}
        for table in self.project.stages.values():
            is_cyclic = self.project.graph.cycle_through(table)
            inputs = [] if is_cyclic else self.project.sql(table).inputs
            parents[table] = [e for e in inputs if e is not table and (table, e) not in self._cut]
        return Graph(parents)

    def _run(self, table: Table) -> DryRun:
        self.sandbox.make_room()
        try:
            run = self._attempt(table)
        except Exception as error:
            statements = statements_behind(self.project, table)
            run = DryRun(diagnostics=explained(error, table.place, statements))
        if crashes := internal_errors_in(run.diagnostics):
            self.internal_errors[table] = crashes
        elif table.caveat and table.caveat.is_about_update:
            run.diagnostics.append(table.caveat.gap)
        elif table.caveat and not run.blocked_by:
            shape = UNKNOWN_SHAPE if run.has_failed else table.caveat.trusted(run.shape)
            run = DryRun(shape, [table.caveat.gap], flows=run.flows)
        self.project.spare_memory(table)
        ignored = [d for d in run.diagnostics if self.project.is_ignored(d, table)]
        run.diagnostics = [d for d in dict.fromkeys(run.diagnostics) if d not in ignored]
        errors = [d for d in ignored if d.is_error]
        has_gap = any(d.severity is Severity.UNCHECKED for d in run.diagnostics + ignored)
        if errors and run.shape.is_open and not has_gap and not run.has_failed:
            message = f"the ignored {errors[0].code} keeps this table from being checked"
            gap = replace(errors[0], code="unchecked-construct", severity=Severity.UNCHECKED)
            run.diagnostics.append(replace(gap, message=message, hint=None))
        return run

    def _attempt(self, table: Table) -> DryRun:
        project, sql = self.project, self.project.sql(table)
        if cycle := project.graph.cycle_through(table):
            return DryRun(diagnostics=[self.explain_cycle(cycle)])
        errors = (d for d in sql.problems if d.is_error)
        if not sql.is_readable or not all(project.is_ignored(d, table) for d in errors):
            return DryRun(diagnostics=list(sql.problems))
        if causes := self._causes(table):
            # A mistake that needs no columns to be seen is told at once.
            refusal = self.binder(table, Shape).refusal
            scripts = [] if project.dialect.is_duckdb else sql.first + sql.update
            queries = [s for script in scripts for s in script.statements if s.query]
            said = (diagnostic for query in queries for diagnostic in refusal(query))
            sure = [d for d in said if d.code in ("syntax-error", "too-large")]
            return DryRun(diagnostics=sure, blocked_by=() if sure else causes)
        check_settings(project, table)
        run = self._run_action(table)
        run.diagnostics += [d for d in sql.problems if not d.is_error]
        return run

    def _run_action(self, table: Table) -> DryRun:
        """Dry-runs the table's first build, its update and its hooks."""
        project, sql = self.project, self.project.sql(table)
        parts = [self._first_build(table, script) for script in sql.first]
        diagnostics = [diagnostic for part in parts for diagnostic in part.diagnostics]
        if any(d.is_error and not project.is_ignored(d, table) for d in diagnostics):
            if parts[0].has_sure_columns and len(parts) == 1:
                return DryRun(parts[0].shape, diagnostics, has_sure_columns=True)
            return DryRun(diagnostics=diagnostics)
        action, dialect = table.create_action, project.dialect
        places = (partial(attrgetter("result.place"), script) for script in sql.first)
        queries = [(part.shape, place) for part, place in zip(parts, places, strict=True)]
        wrong_types = action.wrong_types(queries, dialect)
        shape = action.shape(queries, dialect)
        for script in sql.update:
            stored = seen_by_an_update(project, table, shape)
            parts.append(update := self._script(table, script, stored, is_hook=False))
            diagnostics += update.diagnostics
            if not any(diagnostic.is_error for diagnostic in update.diagnostics):
                # Where it suits only one of the two, the fault is the contract's.
                compare = partial(_branch_differences, update.shape, script)
                diagnostics += compare(shape) and compare(stored)
        for script in sql.hooks:
            diagnostics += writes_to_sources(project, script)
            diagnostics += self._script(table, script, shape, is_hook=True).diagnostics
        traced = [part.lineage for part in parts if part.lineage is not None]
        lineage = combined(*traced) if table.is_made_by_sql and len(traced) == len(parts) else None
        for name, place in action.named_columns:
            if not shape.is_open and not shape.find(name, dialect.columns):
                diagnostics.append(missing_column(name, place, "the query", shape))
        run = DryRun(shape, diagnostics + wrong_types, flows=lineage)
        found = [part.facts for part in parts]
        run.facts = facts_of_first_build(table, found[: len(sql.first)])
        run.stored_facts = facts_as_stored(project, table, run.facts, found[len(sql.first) :])
        for script, facts in zip((*sql.first, *sql.update), found, strict=True):
            for code, message, hint, start, end, can_be_shown in facts.warnings if facts else ():
                warning = Diagnostic.warning(code, message, script.text.place(start, end), hint)
                if not any(
                    code == d.code and warning.place[:3] == d.place[:3] for d in run.warnings
                ):
                    run.warnings.append(warning)
                    run.may_have_examples |= can_be_shown
        return run

    def _first_build(self, table: Table, script: Script) -> BindResult:
        sql, run = self.project.sql(table), partial(self._script, table, script, is_hook=False)
        own = (read for read in sql.reads if read.text is script.text)
        place = next((read.place for read in own if table in read.match.entries), None)
        if place is None:
            return run(UNKNOWN_SHAPE)
        known = (
            table.existing_shape if table.existing_shape and table.existing_shape.columns else None
        )
        bound = run(_full_contract(table) or known or run(UNKNOWN_SHAPE).shape)
        if table.existing_shape is not None:
            return bound
        message = f"{table.name} reads itself, which a first build cannot do"
        hint = "put the read inside {% if not is_init() %} in an incremental table"
        severity = Severity.ERROR if bound.shape.is_open or sql.update else Severity.WARNING
        problem = Diagnostic("reads-itself", message, place, hint, severity)
        return bound._replace(diagnostics=[problem, *bound.diagnostics])

    def _script(self, table: Table, script: Script, own: Shape, is_hook: bool) -> BindResult:
        """Dry-runs one script. `own` are the columns that it finds if it reads its own table."""
        traces = self.traces or self._may_trace
        binder = replace(self.binder(table, lambda: own), traces=traces, infers=self.infers)
        return self.cache.run(table, script, binder, is_hook, needs_lineage=self.traces)

    def _causes(self, table: Table) -> tuple[Table, ...]:
        causes: list[Table] = []
        for parent in self.flow.parents[table]:
            if not isinstance(parent, Table):
                continue
            if not _full_contract(parent) or self.project.graph.cycle_through(parent):
                run = self.of(parent)
                causes += [parent] if run.blocks_readers else run.blocked_by
        return tuple(dict.fromkeys(causes))

    def explain_cycle(self, cycle: list[Entry]) -> Diagnostic:
        table, parent = cycle[0], cycle[1]
        assert isinstance(table, Table)
        reads = (r.place for r in self.project.sql(table).reads if parent in r.match.entries)
        path = " -> ".join(str(entry.name) for entry in cycle)
        hint = "each reads the next; if one may read the rows of an earlier run, use ignore_deps"
        place = next(reads, table.key_at(Table.deps))
        return Diagnostic("cycle", f"the tables form a cycle: {path}", place, hint)


def _with_default_sizes(shape: Shape, dialect: Dialect) -> Shape:
    """A bare DECIMAL has the engine's default size, though not surely: the user may mean any."""
    bare, sizes = SqlType("DECIMAL"), dialect.decimal_sizes
    if sizes is None or all(column.type != bare for column in shape.columns):
        return shape
    sized = SqlType("DECIMAL", tuple(sizes.bare)).roughly()
    columns = (c._replace(type=sized) if c.type == bare else c for c in shape.columns)
    return shape._replace(columns=tuple(columns))


def _full_contract(table: Table) -> Shape | None:
    return table.contract if table.contract and table.contract.is_complete else None


def _branch_differences(update: Shape, script: Script, first: Shape) -> list[Diagnostic]:
    """How the columns of an update differ from those of a first build."""
    if first.is_open or update.is_open:
        return []
    case, problems = script.dialect.columns, []
    for column in first.columns:
        other = update.find(column, case)
        if other is None:
            problems.append(f'"{column.name}" is missing')
        elif column.type.kind != "NULL" and not _fits(other.type, column.type):
            found = differences(f'"{column.name}"', column.type, other.type, script.dialect)
            problems += [f"{d.path} {d.text}" for d in found if d.is_certain]
    problems += [f'"{c.name}" is new' for c in update.columns if not first.find(c, case)]
    message = f"an update gives other columns than a first build: {'; '.join(problems)}"
    hint = "make both branches of is_init() give the same columns"
    return [Diagnostic("branches-differ", message, script.result.place, hint)] if problems else []


def _fits(value: SqlType, column: SqlType) -> bool:
    is_alike = value.family is column.family and not value.fields
    return is_alike and common_supertype(column, value).kind == column.kind


def _reloaded(loading: tuple[Request, Redactor, str | None], cached: dict[str, Any]) -> DryRuns:
    project = Project.load(*loading)
    project.cache.add(cached)
    return DryRuns(project)
