import pytest

from napkin_core.checks.lineage.columns import ColumnLineage
from napkin_core.common.flags import Request
from napkin_core.project.project import Project
from napkin_core.sandbox.dry_runs import DryRuns

SOURCES = {
    "src": {"columns": {"a": "int", "b": "int", "tags": "text[]", "size": "struct(w int, h int)"}},
    "edges": {"columns": {"parent": "int", "child": "int"}},
    "legacy.*": {},
}
CASES = {
    "with c as (select * exclude (tags, size) from src) select * from c": "a<src.a b<src.b",
    "select a from src where b = 1": "a<src.a filter<src.b",
    "select a from src join edges on b = parent group by a, child order by max(b)": (
        "a<src.a join<src.b join<edges.parent group<src.a group<edges.child order<src.b"
    ),
    "select a from src join (select parent as a from edges) using (a)": (
        "a<src.a join<src.a join<edges.parent"
    ),
    "select a, b from src union all by name select child as b, parent as a from edges": (
        "a<src.a a<edges.parent b<src.b b<edges.child"
    ),
    "select a from src except select child from edges": "a<src.a filter<edges.child",
    "with recursive r(x, y, n) as (select a, b, 0 from src union all "
    "select y, x, n + 1 from r where n < 1) select x from r": "x<src.a x<src.b",
    "select a + 1 as tax, tax * 2 as dbl from src": "tax<src.a dbl<src.a",
    "select a + 1 as b, b * 2 as dbl from src": "b<src.a dbl<src.b",
    "select tag from src, unnest(tags) as u(tag)": "tag<src.tags",
    "select s.y as n from (select {'x': a, 'y': b} as s from src)": "n<src.b",
    "select s.* from (select {'x': a, 'y': size.w} as s from src)": "x<src.a y<src.size",
    "select sum(a) over (partition by b) as n from src": "n<src.a n:group<src.b",
    "select count(*) filter (where a > 1) as n from src": "n:filter<src.a",
    "select (select max(child) from edges where parent = a) as n from src": (
        "n<edges.child filter<edges.parent filter<src.a"
    ),
    "select a from src where b in (select child from edges)": (
        "a<src.a filter<src.b filter<edges.child"
    ),
    "with unused as (select child from edges where parent > 1) select a from src": "a<src.a",
    "create temp table x as select a + b as n from src; insert into x select child from edges; "
    "select n from x": "n<src.a n<src.b n<edges.child",
    "select x from legacy.things": "x<legacy.things.x",
    "select price + 1 as tax, tax * 2 as dbl from legacy.things": (
        "tax<legacy.things.price dbl<legacy.things.tax? dbl<legacy.things.price?"
    ),
    "select a, l.* from src, legacy.things as l": "a<src.a *<legacy.things.*?",
    "select max(columns('^a$')) from src": "a<src.*?",
}


@pytest.mark.parametrize(("sql", "expected"), CASES.items())
def test_each_column_is_traced_with_its_role(folder, sql, expected):
    folder.spec({"sources": SOURCES, "tables": {"t": {}}})
    folder.sql("t", sql)
    project = Project.load(Request())
    (table,) = project.tables.values()
    found = set()
    for edge in ColumnLineage(DryRuns(project)).into(table):
        target = [edge.target.column, edge.role if edge.role != "value" else None]
        found.add(f"{':'.join(filter(None, target))}<{edge.source}{'?' * (not edge.is_certain)}")
    assert found == set(expected.split())
