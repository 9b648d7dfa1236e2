"""Column lineage of one query, read off its analysis in one walk."""

from collections.abc import Container, Iterable, Iterator, Mapping

from sqlglot import exp

from napkin_core.sql.analyzer import scopes
from napkin_core.sql.analyzer.analysis import Analysis
from napkin_core.sql.analyzer.scopes import AnalyzedSelect, Field, FromItem, Output, Projection, Use
from napkin_core.sql.parser.parsing import span
from napkin_core.sql.types import lineage
from napkin_core.sql.types.lineage import ANY_COLUMN, LineageEdge, LineageRole, QueryLineage

_MOST_PASSES = 20

_CLAUSES = {
    **dict.fromkeys(["where", "having", "qualify"], LineageRole.FILTER),
    **dict.fromkeys(["group", "distinct"], LineageRole.GROUP),
    **dict.fromkeys(["order", "windows"], LineageRole.ORDER),
}
_KEEP_STRUCTS = (
    *(exp.Paren, exp.Alias, exp.Bracket, exp.Array, exp.ArrayAgg, exp.ArrayConcat, exp.Coalesce),
    *(exp.AnyValue, exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.First, exp.Last),
    *(exp.IgnoreNulls, exp.RespectNulls, exp.Distinct, exp.Order, exp.Limit, exp.Window),
    *(exp.Filter, exp.Explode, exp.Case, exp.If),
)
_SIDE_ROLES: dict[tuple[type, str | None], LineageRole] = {
    (exp.Window, "partition_by"): LineageRole.GROUP,
    (exp.Window, "order"): LineageRole.ORDER,
    (exp.Order, "expressions"): LineageRole.ORDER,
    (exp.Filter, "expression"): LineageRole.FILTER,
    (exp.Exists, "this"): LineageRole.FILTER,
    (exp.HavingMax, "expression"): LineageRole.ORDER,
    (exp.ArgMax, "expression"): LineageRole.ORDER,
    (exp.ArgMin, "expression"): LineageRole.ORDER,
}
_NOTHING: frozenset[str] = frozenset()


def column_lineage(
    analysis: Analysis, marks: Mapping[int, LineageEdge] | None = None, lossy: Container[int] = ()
) -> QueryLineage:
    """The input columns behind each result column. Call it before the tree is transpiled.

    `marks` makes sources of nodes, by id. With it, all that can change the number of rows counts.
    An edge that passes a node whose id is in `lossy` loses its `keeps_equality`.
    """
    builder = LineageBuilder(analysis, marks, lossy)
    edges = builder.build()
    # A recursive CTE takes more passes, until nothing is added.
    for _ in range(_MOST_PASSES if builder.is_circular else 0):
        before = sum(map(len, builder.done.values()))
        builder.earlier, builder.done = builder.done, {}
        edges = builder.build()
        if sum(map(len, builder.done.values())) == before:
            break
    return edges


class LineageBuilder:
    """Follows the fields and expressions of an analysis back to the columns of stored tables."""

    def __init__(
        self,
        analysis: Analysis,
        marks: Mapping[int, LineageEdge] | None = None,
        lossy: Container[int] = (),
    ) -> None:
        self._analysis = analysis
        self._lossy = lossy
        self._marks = marks
        self._open: set[Field] = set()
        self.done: dict[Field, list[LineageEdge]] = {}
        self.earlier: dict[Field, list[LineageEdge]] = {}
        self.is_circular = False
        tables = analysis.relations.values()
        self._tables = {each.table[0]: self._mention(each.node) for each in tables if each.table}

    def visit_inner_queries(self) -> None:
        """Works from the inside out, so that a long chain of CTEs needs no deep recursion."""
        if len(self._analysis.outputs) > 50:
            for inner in self._analysis.outputs.values():
                self._fields(inner.fields)

    def build(self) -> QueryLineage:
        analysis, output = self._analysis, self._analysis.output
        self.visit_inner_queries()
        names = output.names_in_duckdb if analysis.dialect.duplicate_columns else None
        edges: QueryLineage = {None: lineage.distinct(self._row_edges())}
        for position, field in enumerate(output.fields):
            edges[names[position] if names else field.name] = self.field(field)
        return edges | ({ANY_COLUMN: self._unknown(output)} if output.is_open else {})

    def _mention(self, node: exp.Expr) -> lineage.Mention:
        start = node.this.meta_get("start") if type(node) is exp.Column else None
        extent = span(node) if start is None else (start, node.this.meta["end"] + 1)
        return lineage.Mention(self._analysis.text, *(extent or (0, 1)))

    def _unknown(self, output: Output) -> list[LineageEdge]:
        if output.is_opaque or not output.open_tables:
            return lineage.anything_from(self._tables.items())
        names = dict.fromkeys(output.open_tables)
        return [LineageEdge(n, ANY_COLUMN, self._tables[n], is_certain=False) for n in names]

    def _fields(self, fields: Iterable[Field]) -> list[LineageEdge]:
        return [edge for field in fields for edge in self.field(field)]

    def field(self, field: Field) -> list[LineageEdge]:
        if field.stored:
            table, column = field.stored
            return [LineageEdge(table, column.name, self._tables[table])]
        if field in self._open:
            self.is_circular = True
            return self.earlier.get(field, [])
        if field not in self.done:
            self._open.add(field)
            edges = [edge for source in field.inputs for edge in self._input(source)]
            edges = _with_column_name(edges, field.name) if field.is_guess else edges
            edges = _members(edges, [field.member]) if field.member else edges
            self.done[field] = lineage.distinct(edges) if len(edges) > 1 else edges
            self._open.remove(field)
        return self.done[field]

    def _input(self, source: exp.Expr | Field | Use | Output) -> list[LineageEdge]:
        if isinstance(source, Field):
            return self.field(source)
        if isinstance(source, Output):
            return self._unknown(source)
        return self._use(source) if isinstance(source, Use) else self.value(source)

    def _use(self, use: Use) -> list[LineageEdge]:
        target, edges = use.target, []
        if isinstance(target, scopes.VisibleColumn | Projection):
            edges = self.field(target.field)
        elif isinstance(target, FromItem):
            edges = self._row(target.output)
        elif isinstance(target, scopes.Variable) and target.candidates is not None:
            edges = [edge for output in target.candidates for edge in self._unknown(output)]
            edges = _with_column_name(edges, target.name) or lineage.anything_from(
                self._tables.items()
            )
            edges += self._fields(target.rivals)
            edges = [edge._replace(is_certain=False) for edge in edges]
        return _members(edges, [member.name for member in use.members]) if use.members else edges

    def _row(self, output: Output) -> list[LineageEdge]:
        edges = [_inside_field(e, field.name) for field in output.fields for e in self.field(field)]
        return edges + (self._unknown(output) if output.is_open else [])

    def value(self, root: exp.Expr) -> list[LineageEdge]:
        analysis, found = self._analysis, []
        stack = [(root, LineageRole.VALUE, _NOTHING, True, True)]
        while stack:
            node, role, through, is_intact, keeps_equality = stack.pop()
            edges = self._leaf(node)
            if self._marks and id(node) in self._marks:
                found.append(self._marks[id(node)]._replace(keeps_equality=keeps_equality))
            if edges is None:
                if isinstance(node, exp.Func) and not isinstance(node, exp.Connector):
                    through = through | self._function_names(node)
                keeps_equality = keeps_equality and id(node) not in self._lossy
                for child in node.iter_expressions():
                    side = _SIDE_ROLES.get((type(node), child.arg_key))
                    if side and isinstance(node.parent, exp.WithinGroup):
                        side = None
                    keeps = is_intact and isinstance(node, _KEEP_STRUCTS) and not is_test(child)
                    inner_role = side if side and role is LineageRole.VALUE else role
                    stack.append((child, inner_role, through, keeps, keeps_equality))
                continue
            mention = self._mention(node) if edges and id(node) in analysis.uses else None
            found += (
                LineageEdge(
                    edge.table,
                    edge.column,
                    mention or edge.mention,
                    edge.role if role is LineageRole.VALUE else role,
                    edge.through | through if through else edge.through,
                    edge.is_certain,
                    edge.is_intact and is_intact,
                    edge.source_path,
                    edge.target_path if is_intact else (),
                    edge.keeps_equality and keeps_equality,
                )
                for edge in edges
            )
        return found

    def _leaf(self, node: exp.Expr) -> list[LineageEdge] | None:
        """The edges of a node, or None for one that only combines its children."""
        analysis = self._analysis
        if use := analysis.uses.get(id(node)):
            return self._use(use)
        if isinstance(node, exp.Literal | exp.Identifier | exp.DataType):
            return []
        if output := analysis.outputs.get(id(node)):
            if isinstance(node.parent, exp.Exists):
                return []
            is_row = output.is_struct or output.is_open or len(output.fields) != 1
            return self._row(output) if is_row else self.field(output.fields[0])
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
            return _members(self.value(node.this), [node.name])
        found = analysis.types.get(id(node))
        if isinstance(node, exp.Struct) and found and found.fields:
            pairs = zip(found.fields, node.expressions, strict=True)
            return [_inside_field(e, name) for (name, _), item in pairs for e in self.value(item)]
        if isinstance(node, exp.PropertyEQ):
            return self.value(node.expression)
        if isinstance(node, exp.Columns):
            return lineage.anything_from(self._tables.items())
        return None

    def _function_names(self, call: exp.Func) -> set[str]:
        """The names as the user spelt them, since sqlglot gives SHA256 and SHA512 one name."""
        if (spelt := self._analysis.token_text(call)) is None:
            return {call.sql_name().lower()}
        name = spelt.strip('`"').lower()
        if isinstance(call.parent, exp.Dot) and call.arg_key == "expression":
            path = call.parent.this.find_all(exp.Identifier, bfs=False)
            return {name, ".".join([*(part.name.lower() for part in path), name])}
        return {name, name.rpartition(".")[2]}

    def _row_edges(self) -> Iterator[LineageEdge]:
        analysis = self._analysis
        unused = {id(inner) for cte in analysis.unused_ctes for inner in cte.walk()}
        for selected in analysis.selects.values():
            if id(selected.node) not in unused:
                for role, edges in self._clauses(selected):
                    for edge in edges:
                        yield edge._replace(role=role, through=_NOTHING, target_path=())
        counting = self._fields_that_count_rows() if self._marks is not None else []
        for field in analysis.subtracted + counting:
            yield from (edge._replace(role=LineageRole.FILTER) for edge in self.field(field))

    def _fields_that_count_rows(self) -> list[Field]:
        analysis = self._analysis
        fields = [field for relation in analysis.relations.values() for field in relation.elements]
        for node in analysis.tree.find_all(exp.Select, exp.SetOperation):
            group = node.args.get("group")
            is_merged = node.args.get("distinct") or (group and group.args.get("all"))
            if is_merged or any(isinstance(e.unalias(), exp.Explode) for e in node.expressions):
                fields += analysis.outputs[id(node)].fields if id(node) in analysis.outputs else []
        return fields

    def _clauses(self, selected: AnalyzedSelect) -> Iterator[tuple[LineageRole, list[LineageEdge]]]:
        node = selected.node
        for key, role in _CLAUSES.items():
            clause = node.args.get(key)
            for part in clause if isinstance(clause, list) else [clause]:
                yield role, self.value(part) if isinstance(part, exp.Expr) else []
        for join in selected.scope.joins:
            if join.args.get("on"):
                yield LineageRole.JOIN, self.value(join.args["on"])
            for pair in self._analysis.join_keys.get(id(join), ()):
                at = self._mention(next(iter(join.args.get("using") or ()), join.this))
                edges = [edge._replace(mention=at) for key in pair for edge in self._use(Use(key))]
                yield LineageRole.JOIN, edges


def is_test(child: exp.Expr) -> bool:
    """Tells whether a node is the condition of a CASE, or a subscript."""
    if isinstance(child.parent, exp.Bracket):
        return child.arg_key != "this"
    return isinstance(child.parent, exp.If | exp.Case) and child.arg_key == "this"


def _with_column_name(unknown: list[LineageEdge], name: str) -> list[LineageEdge]:
    """A name among unknown columns is certain if only one table can have it."""
    is_certain = len(unknown) == 1
    return [e._replace(column=name, is_certain=is_certain) if e.is_intact else e for e in unknown]


def _inside_field(edge: LineageEdge, name: str) -> LineageEdge:
    return edge._replace(target_path=(name.lower(), *edge.target_path)[: lineage.MOST_DEPTH])


def _members(edges: list[LineageEdge], names: list[str]) -> list[LineageEdge]:
    for name in names:
        edges = [taken for edge in edges if (taken := edge.member(name))]
    return edges
