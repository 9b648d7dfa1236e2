"""The dry run of one query: analyzed by its dialect's rules, and then bound in DuckDB."""

import re
from bisect import bisect
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlglot import exp

from napkin_core.common.mapped_text import Edit, Text
from napkin_core.common.names import Name
from napkin_core.diagnostics import Diagnostic, Place, Severity
from napkin_core.sandbox.connection import BindError, Sandbox
from napkin_core.sandbox.errors import as_gap, in_duckdb_itself, in_every_engine
from napkin_core.sandbox.signatures import Signatures, to_labels
from napkin_core.sql.analyzer.analysis import Analysis, Context
from napkin_core.sql.analyzer.coercion import clash
from napkin_core.sql.analyzer.column_lineage import column_lineage
from napkin_core.sql.analyzer.duckdb_types import typed_null
from napkin_core.sql.analyzer.queries import analyze
from napkin_core.sql.dialect import Dialect, Family
from napkin_core.sql.facts.tables import QueryFacts
from napkin_core.sql.parser import parsing
from napkin_core.sql.parser.parsing import overlooked_slip, span, syntax_error
from napkin_core.sql.parser.references import Reference
from napkin_core.sql.parser.routines import Routine
from napkin_core.sql.parser.statements import QUERY_WORDS, Statement
from napkin_core.sql.parser.tokens import closing, outermost, parameters, word
from napkin_core.sql.types.columns import UNKNOWN_SHAPE, Column, Shape
from napkin_core.sql.types.lineage import QueryLineage
from napkin_core.sql.types.sql_type import NULL, SqlType, distinct_names

_TOKEN = re.compile(r'(?:"[^"]*"|[\w.])+|\S')
_NEAR_TOKENS = 10
_NAME_CODES = ("unknown-column", "ambiguous-column", "unknown-field", "column-count")


class BindResult(NamedTuple):
    """What a dry run has found out about a query or a script."""

    shape: Shape
    diagnostics: list[Diagnostic]
    lineage: QueryLineage | None = None
    """None where the query could not be resolved."""
    facts: QueryFacts | None = None
    has_sure_columns: bool = False
    """It has failed, but only in statements that leave the table's columns as they are."""


@dataclass(frozen=True)
class Binder:
    """Dry-runs queries against the empty tables of the sandbox."""

    context: Context
    sandbox: Sandbox
    is_ignored: Callable[[Diagnostic], bool]
    signatures: Signatures
    traces: bool = False
    """Whether to work out column lineage too."""
    infers: bool = False
    """Whether to work out the facts of the rows, and the warnings that follow from them."""
    observer: Callable[[Statement, Analysis], None] | None = None
    """Is shown each analysis, before its tree is transpiled."""

    @property
    def dialect(self) -> Dialect:
        return self.context.dialect

    def tree(self, tree: exp.Expr, statement: Statement) -> BindResult:
        """Dry-runs a query that napkin has put together out of a statement's expressions."""
        analysis = self._analyze(tree, statement)
        lineage = column_lineage(analysis) if self.traces else None
        facts = _facts(analysis) if self.infers else None
        named = {r.start: r for r in (statement.subject, *statement.references) if r}
        starts = (node.this.meta_get("start") for node in tree.find_all(exp.Table) if node.this)
        read = [r for start in starts for r in named.values() if r.start <= (start or -1) < r.end]
        return self._with_gaps(statement, analysis, read)._replace(lineage=lineage, facts=facts)

    def _analyze(self, tree: exp.Expr, statement: Statement) -> Analysis:
        analysis = analyze(tree, statement.text, self.context, statement.tokens)
        if self.observer:
            self.observer(statement, analysis)
        return analysis

    def values(self, tree: exp.Expr, statement: Statement) -> BindResult:
        """Like `tree`, for a query whose columns are stored under no names."""
        return _without_repeats(self._with_any_names().tree(tree, statement))

    def unnamed_query(self, statement: Statement) -> BindResult:
        """Like `query`, for one whose columns are stored under no names, or under other names."""
        return _without_repeats(self._with_any_names().query(statement))

    def _with_any_names(self) -> "Binder":
        """A repeated name must not end the dry run before DuckDB has bound the query."""
        return replace(
            self, is_ignored=lambda d: d.code == "duplicate-column" or self.is_ignored(d)
        )

    def write_syntax(self, statement: Statement) -> list[Diagnostic]:
        """What the text of a write shows by itself. Only some engines' grammars cover writes."""
        dialect, said = self.dialect, statement.syntax_error
        if dialect.has_statement_grammar:
            return self.refusal(statement) or self._syntax_problems(statement) or []
        if dialect.is_duckdb:
            text = statement.text.slice(*statement.extent)
            error = self.sandbox.syntax_error(text.value)
            if error and not parameters(statement.tokens, statement.text):
                return [_explained(error, text)]
            return [parsing.unparsable_gap(said.place)] if said else []
        if said is None and "CONFLICT" not in map(word, statement.tokens):
            said = overlooked_slip(statement.tokens, statement.text, dialect)
        return [said] if said else []

    def body(self, routine: Routine) -> list[Diagnostic]:
        """Dry-runs a routine with its declared types. One of any type is checked for each call."""
        routines = self.signatures.library.needed_by([routine]) if self.dialect.is_duckdb else []
        if refused := self._define_macros(routines):
            return [refused] if refused.place.file == routine.place.file else []
        if routine.body is None:
            return []
        inside = replace(self, context=self.signatures.inside(routine, self.context, ()))
        if self.dialect.has_statement_grammar and word(routine.body.tokens[0]) in (
            "SELECT",
            "WITH",
        ):
            if errors := [d for d in inside._syntax_problems(routine.body) or () if d.is_error]:
                return errors
        shape, diagnostics, *_ = inside.tree(routine.query(), routine.body)
        if any(parameter.type == NULL for parameter in routine.parameters):
            # Most of what cannot be told here waits only for the types of a call.
            return [d for d in diagnostics if d.is_error and not self.dialect.is_duckdb]
        found, wanted = shape.columns[0].type if shape.columns else NULL, routine.returns
        dialect = self.dialect
        if wanted and not wanted.fields and clash(wanted, found, dialect) in dialect.refuses:
            message = f"its body gives {found.sql(dialect)}, but it RETURNS {wanted.sql(dialect)}"
            becomes_text = wanted.family is Family.TEXT and dialect.user_types
            if found.family is not Family.TEXT and not becomes_text:
                diagnostics.append(Diagnostic("type-mismatch", message, routine.place))
        return [d for d in diagnostics if d.code != "duplicate-column"]

    def _define_macros(self, routines: list[Routine]) -> Diagnostic | None:
        for text in self.signatures.macros(routines, self._label):
            if bind_error := self.sandbox.define_macro(text.value):
                return _explained(bind_error, text)
        return None

    def _label(self, name: Name) -> str:
        found = self.context.find_table(name)
        return self.sandbox.table(found.name, found.shape)

    def query(self, statement: Statement) -> BindResult:
        dialect = self.dialect
        inputs = [(r, self.context.find_table(r.name)) for r in statement.references]
        is_known = all(found.shape.is_complete for _, found in inputs)
        if word(statement.query[0]) not in QUERY_WORDS and not statement.reads_a_listing:
            return BindResult(UNKNOWN_SHAPE, [syntax_error(statement.query, 0, statement.text)])
        if overlong := parsing.duckdb_size_error(statement.query, statement.text):
            return BindResult(UNKNOWN_SHAPE, [overlong])
        syntax_problems = self._syntax_problems(statement)
        if statement.syntax_error:
            return self._unparsed(statement, self.refusal(statement), is_known)
        slip = not dialect.is_duckdb and overlooked_slip(statement.query, statement.text, dialect)
        if slip:
            return BindResult(UNKNOWN_SHAPE, [slip])
        if syntax_problems and not all(d.is_error and self.is_ignored(d) for d in syntax_problems):
            return BindResult(UNKNOWN_SHAPE, syntax_problems)
        tree = statement.take_tree()
        with nullcontext() if self.observer else parsing.freed_afterwards(tree):
            analysis = self._analyze(tree, statement)
            analysis.diagnostics += syntax_problems or []
            return self._bound(statement, analysis, is_known)

    def _bound(self, statement: Statement, analysis: Analysis, is_known: bool) -> BindResult:
        lineage = column_lineage(analysis) if self.traces else None
        facts = _facts(analysis) if self.infers else None
        if self.dialect.is_duckdb and (bound := self._natively(statement, analysis, is_known)):
            lineage = lineage and _as_duckdb_names(lineage, analysis, bound.shape)
            return bound._replace(lineage=lineage, facts=facts)
        bound = self._with_gaps(statement, analysis, statement.references)
        return bound._replace(lineage=lineage, facts=facts)

    def _with_gaps(
        self, statement: Statement, analysis: Analysis, references: list[Reference]
    ) -> BindResult:
        """Binds the query's translation, and tells of each input whose unknown columns matter."""
        inputs = [(r, self.context.find_table(r.name)) for r in references]
        shape, diagnostics, *_ = self._translated(analysis)
        unknown = {found.name: r for r, found in reversed(inputs) if found.shape.is_open}
        if unknown:
            needed = _needs_unknown_columns(analysis, unknown)
            # Of a table with no known column, napkin knows nothing to check the query against.
            needed |= {found.name for _, found in inputs if not found.shape.columns}
            unknown = {name: read for name, read in unknown.items() if name in needed}
        gaps = [_unknown_columns(name, statement, read) for name, read in unknown.items()]
        if gaps:
            # What follows from unknown columns needs no word of its own.
            diagnostics = [d for d in diagnostics if d.code != "unchecked-type"]
        return BindResult(shape, gaps + diagnostics)

    def _syntax_problems(self, statement: Statement) -> list[Diagnostic] | None:
        if validator := self.context.validator:
            return validator.check_syntax(
                self.context, statement.query or statement.tokens, statement.text
            )
        return None

    def refusal(self, statement: Statement) -> list[Diagnostic]:
        """Why a query is not parsed. The engine's own grammar decides, if napkin has that."""
        said = statement.syntax_error
        if said is None:
            return []
        by_grammar = self._syntax_problems(statement)
        if by_grammar is None or said.code == "too-large":
            return [said]
        errors = [problem for problem in by_grammar if problem.code == "syntax-error"]
        if errors and said.is_error:
            return [next((error for error in (said, *errors) if error.hint), said)]
        return by_grammar or [parsing.unparsable_gap(said.place)]

    def _unparsed(self, statement: Statement, said: list[Diagnostic], is_known: bool) -> BindResult:
        error = said[0]
        if not self.dialect.is_duckdb or error.code != "syntax-error":
            return BindResult(UNKNOWN_SHAPE, said)
        text = self._own_text(statement, statement.query_extent[1])
        found = self.sandbox.bind(text.value)
        message = "napkin's parser cannot read this, so its types are not compared"
        gap = Diagnostic.gap("unchecked-construct", message, error.place)
        if not isinstance(found, BindError):
            return BindResult(Shape(found) if is_known else UNKNOWN_SHAPE, [gap])
        refused = _explained(found, text)
        if found.kind == "Parser":
            is_better = error.hint or "closes" in error.message or "closed" in error.message
            return BindResult(UNKNOWN_SHAPE, [error if is_better else refused])
        return BindResult(UNKNOWN_SHAPE, [refused if is_known else gap])

    def _natively(
        self, statement: Statement, analysis: Analysis, is_known: bool
    ) -> BindResult | None:
        """Binds the user's own text. None where that cannot settle it."""
        text = self._own_text(statement, statement.query_extent[1])
        found = self.sandbox.bind(text.value)
        if isinstance(found, BindError) and found.kind == "Parser":
            return BindResult(UNKNOWN_SHAPE, [_explained(found, text)])
        has_placeholders = re.search(r"[$?]", text.value) and analysis.tree.find(exp.Placeholder)
        if not is_known or has_placeholders:
            return None
        unseen = [d for d in analysis.unseen_by_duckdb if d.is_error]
        mismatches = [d for d in analysis.diagnostics if d.code == "type-mismatch" or d in unseen]
        if isinstance(found, BindError):
            return self._refused(analysis, _explained(found, text), found, mismatches)
        diagnostics = mismatches + self._in_unused_ctes(statement, analysis)
        diagnostics += _untyped(analysis, analysis.untyped_operands)
        names = distinct_names([column.name for column in found])
        columns = tuple(Column(name, c.type) for name, c in zip(names, found, strict=True))
        return BindResult(Shape(columns), _repeated(analysis) + list(dict.fromkeys(diagnostics)))

    def _refused(
        self, analysis: Analysis, said: Diagnostic, error: BindError, mismatches: list[Diagnostic]
    ) -> BindResult:
        """Prefers the analyzer's message, where DuckDB agrees that something is wrong there."""
        errors = [d for d in analysis.diagnostics if d.is_error]
        agrees = said.code in (*_NAME_CODES, "bad-call") or error.offset is None
        agrees = agrees or any(_are_near(analysis, d.place, said.place) for d in errors)
        if not said.is_error:
            return BindResult(_shape(analysis), [*errors, said])
        found = errors if errors and agrees else [said, *mismatches]
        if all(map(self.is_ignored, found)):
            # DuckDB stops at its first error, and the analyzer does not.
            found = found + [d for d in errors if d.code in _NAME_CODES and d not in found]
        return BindResult(_shape(analysis), found + self._left_unbound(found))

    def _left_unbound(self, diagnostics: list[Diagnostic]) -> list[Diagnostic]:
        errors = [d for d in diagnostics if d.is_error]
        if not errors or not all(map(self.is_ignored, errors)):
            return []
        message = f"the ignored {errors[0].code} keeps the rest of this query from being checked"
        return [Diagnostic.gap("unchecked-construct", message, errors[0].place)]

    def _in_unused_ctes(self, statement: Statement, analysis: Analysis) -> list[Diagnostic]:
        found = []
        outer = [c for c in analysis.unused_ctes if c.parent and c.parent.parent is analysis.tree]
        for cte in outer:
            name = cte.args["alias"].this
            start = self._own_text(statement, _end_of_cte(statement, name.meta["start"]))
            ending = f"\nSELECT * FROM {name.sql('duckdb')}"
            text = Text.join([start, Text.made_at(ending, analysis.place(name))])
            bind_error = self.sandbox.bind(text.value)
            if isinstance(bind_error, BindError):
                said = _explained(bind_error, text)
                found += self._refused(analysis, said, bind_error, []).diagnostics
        if len(outer) < len(analysis.unused_ctes) and not found:
            found = [d for d in analysis.in_unused_ctes if d.is_error]
            said_by_duckdb = [] if found else self._translated(analysis).diagnostics
            found += [d for d in said_by_duckdb if d.code == "not-grouped"]
        return found

    def _own_text(self, statement: Statement, end: int) -> Text:
        dialect = self.dialect
        edits = to_labels(statement.references, self._label, dialect)
        if self.context.functions and self.signatures.library.files:
            calls, routines = self.signatures.as_macro_calls(statement, self.context.functions.near)
            self._define_macros(routines)
            edits += calls
        for token in parameters(statement.query, statement.text):
            declared = self.context.variables.get(token.text.lower(), NULL)
            edits.append(Edit(token.start, token.end + 1, f"({typed_null(declared, dialect)})"))
        return statement.text.edited(edits, statement.query_extent[0], end)

    def _translated(self, analysis: Analysis) -> BindResult:
        from napkin_core.sql.transpile.queries import transpile_for_dry_run

        diagnostics = analysis.diagnostics + _repeated(analysis)
        errors = [d for d in diagnostics if d.is_error]
        if not all(map(self.is_ignored, errors)):
            return BindResult(_shape(analysis), diagnostics)
        untyped = _untyped(analysis, analysis.untyped_operands + analysis.untyped_arguments)
        start = span(analysis.tree) or (0, 1)
        misplaced = [span(node) for node in analysis.misplaced[:1]]
        translation = transpile_for_dry_run(analysis, self.sandbox.table)
        diagnostics += translation.diagnostics
        found = self.sandbox.bind(translation.sql)
        has_gaps = any(d.severity is Severity.UNCHECKED for d in diagnostics)
        if not isinstance(found, BindError):
            shape = _shape(analysis, found, is_whole=not has_gaps and not untyped)
            return BindResult(shape, diagnostics if has_gaps else diagnostics + untyped)
        origin = None if found.offset is None else translation.origin(found.offset)
        origin = misplaced[0] if misplaced and "cannot" in found.message else origin
        place = analysis.text.place(*(origin or start))
        error = in_every_engine(found, place, analysis.text.value[slice(*origin)] if origin else "")
        is_open = any(relation.output.is_open for relation in analysis.relations.values())
        is_about_stars = error and error.code == "column-count"
        is_uncertain = is_open if is_about_stars else analysis.has_undecided_names
        if error and not is_uncertain:
            diagnostics += [error, *self._left_unbound([error])]
        elif not has_gaps and not (is_open and _uses_unknown_columns(analysis)):
            diagnostics.append(as_gap(found, place))
        return BindResult(_shape(analysis), diagnostics)


def _are_near(analysis: Analysis, one: Place, other: Place) -> bool:
    """Counts tokens and not lines, so that the layout has no say in which errors are told."""
    first, second = (
        bisect(
            analysis.tokens, place[1:3], key=lambda token: analysis.text.locate(token.start)[1:3]
        )
        for place in (one, other)
    )
    return one.file == other.file and abs(first - second) <= _NEAR_TOKENS


def _without_repeats(bound: BindResult) -> BindResult:
    kept = [each for each in bound.diagnostics if each.code != "duplicate-column"]
    return bound._replace(diagnostics=kept)


def _facts(analysis: Analysis) -> QueryFacts | None:
    from napkin_core.sql.facts.queries import Inference
    from napkin_core.sql.warnings import findings

    if any(diagnostic.is_error for diagnostic in analysis.diagnostics):
        return None
    try:
        inference = Inference(analysis)
        warnings = dict.fromkeys(finding.as_warning() for finding in findings(inference))
        return inference.facts()._replace(warnings=tuple(warnings))
    except RecursionError:
        # Nothing is proved of an expression with thousands of terms.
        return None


def _explained(bind_error: BindError, text: Text) -> Diagnostic:
    offset = min(bind_error.offset or 0, len(text.value) - 1)
    token = _TOKEN.search(text.value, offset)
    place = text.place(*token.span()) if token else text.locate(offset)
    spelling = token[0] if token and bind_error.offset is not None else ""
    return in_duckdb_itself(bind_error, place, spelling)


def _as_duckdb_names(lineage: QueryLineage, analysis: Analysis, shape: Shape) -> QueryLineage:
    """DuckDB has its own way to name a column with no alias, and sees through COLUMNS."""
    names = analysis.output.names_in_duckdb
    if not analysis.output.is_open and len(names) == len(shape.columns):
        renamed = {new: lineage[old] for old, new in zip(names, shape.names, strict=True)}
        return {None: lineage[None]} | renamed
    return {None: lineage[None]} | {n: lineage[n] for n in shape.names if n in lineage}


def _end_of_cte(statement: Statement, name_at: int) -> int:
    tokens = statement.query
    name = next(index for index, token in enumerate(tokens) if token.start >= name_at)
    brackets = (index for index in outermost(tokens, name) if tokens[index].text == "(")
    body = next(index for index in brackets if word(tokens[index - 1]) in ("AS", "MATERIALIZED"))
    return tokens[closing(tokens, body)].end + 1


def _shape(analysis: Analysis, bound: tuple[Column, ...] = (), is_whole: bool = False) -> Shape:
    """The analyzer's types keep the dialect's meaning, and DuckDB's fill in for those it lacks."""
    fields, is_duckdb = analysis.output.fields, analysis.dialect.is_duckdb
    types: list[SqlType] = [field.type for field in fields]
    for position, column in enumerate(bound[: len(types)]):
        if column.type == NULL and not types[position].is_known:
            continue  # A column of unknown type is bound as NULL, which says nothing of it.
        if is_duckdb and (is_whole or types[position].is_known):
            types[position] = column.type
        elif is_whole and not types[position].is_known:
            types[position] = column.type.roughly()
    names = [field.name for field in fields]
    names = distinct_names(names) if analysis.dialect.duplicate_columns else names
    columns = (
        field.as_column()._replace(name=name, type=found)
        for field, name, found in zip(fields, names, types, strict=True)
    )
    return Shape(tuple(columns), analysis.output.is_open)


def _repeated(analysis: Analysis) -> list[Diagnostic]:
    found = []
    for first, *others in analysis.output.by_key.values():
        if others and first.name:
            nodes = [node for node in others[0].inputs if isinstance(node, exp.Expr)]
            node = nodes[0].parent if nodes and nodes[0].parent else None
            star = analysis.tree.find(exp.Star) or analysis.tree
            place = analysis.place(node if isinstance(node, exp.Alias) else [*nodes, star][0])
            is_allowed = analysis.dialect.duplicate_columns
            stored = f'it is stored as "{first.name}_1"'
            hint = stored if is_allowed else "give one of them an alias"
            severity = Severity.WARNING if is_allowed else Severity.ERROR
            message = f'the table has a second column called "{first.name}"'
            found.append(Diagnostic("duplicate-column", message, place, hint, severity))
    return found


def _untyped(analysis: Analysis, nodes: Iterable[exp.Expr]) -> list[Diagnostic]:
    for node in nodes:
        message = f"the type of {analysis.spelling(node)} is unknown, so this use is not checked"
        hint = "declare the column's type, or CAST the value"
        return [Diagnostic.gap("unchecked-type", message, analysis.place(node), hint)]
    return []


def _uses_unknown_columns(analysis: Analysis) -> bool:
    has_guessed = any(relation.guesses for relation in analysis.relations.values())
    return has_guessed or analysis.has_undecided_names or _has_unchecked_star(analysis)


def _needs_unknown_columns(analysis: Analysis, open_inputs: Iterable[Name]) -> set[Name]:
    """The inputs whose unknown columns the query may use."""
    guessed_in = [relation.output for relation in analysis.relations.values() if relation.guesses]
    is_traced = all(output.open_tables and not output.is_opaque for output in guessed_in)
    if not is_traced or analysis.has_undecided_names or _has_unchecked_star(analysis):
        return set(open_inputs)
    return {name for output in guessed_in for name in output.open_tables}


def _has_unchecked_star(analysis: Analysis) -> bool:
    """Whether a star has unknown columns, other than one that only hands them to a FROM."""
    if analysis.output.is_open:
        return True
    for relation in analysis.relations.values():
        aliases = (node.args.get("alias") for node in (relation.node, relation.cte) if node)
        if relation.output.is_open and any(
            alias and alias.args.get("columns") for alias in aliases
        ):
            return True
    for select in analysis.tree.find_all(exp.Select):
        analyzed = analysis.selects.get(id(select))
        if analyzed and analyzed.output.is_open and not _hands_on_columns(select):
            return True
    return False


def _hands_on_columns(select: exp.Select) -> bool:
    """Whether neither the number nor the names of its columns matter, until one is read."""
    holder = select.parent
    while isinstance(holder, exp.Subquery):
        holder = holder.parent
    has_modifiers = any(any(star.args.values()) for star in select.find_all(exp.Star))
    return isinstance(holder, exp.CTE | exp.From | exp.Join | exp.Exists) and not has_modifiers


def _unknown_columns(name: Name, statement: Statement, read: Reference) -> Diagnostic:
    message = f"the columns of {name} are not all known, so their names and types are not checked"
    hint = f'declare "columns" for {name} in the spec, or in a schema file'
    place = statement.text.place(read.start, read.end)
    return Diagnostic.gap("unchecked-columns", message, place, hint)
