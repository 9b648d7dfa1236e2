import json
import random
from itertools import pairwise

import pytest

from napkin_core.common.graph import Graph

APPENDS = {"create_action": {"incremental_append": {}}}


def edges(folder):
    folder.napkin("dump")
    return {t["name"]: t["depends_on"] for t in json.loads(folder.read("dump/dump.json"))["tables"]}


def test_both_branches_of_an_incremental_template_give_edges_and_are_checked(folder):
    folder.spec({"tables": {"t": APPENDS, "a": {}, "blocked": {}}})
    folder.sql("a", "SELECT 1 AS id")
    folder.sql("blocked", "SELECT 1 AS id")
    folder.sql(
        "t",
        """
        SELECT id FROM a
        {% if not is_init() %}
        WHERE id NOT IN (SELECT id FROM blocked) AND id > (SELECT max(id) FROM {{ this }})
        {% endif %}
        """,
    )
    assert edges(folder)["t"] == ["a", "blocked"]
    assert folder.validate().outcome("t") == "passed"
    folder.edit("sql/t.sql", "max(id)", "max(idd)")
    assert folder.validate().error["line"] == 3


@pytest.mark.parametrize("declared", ["s.v_0", "s.v_*"])
def test_a_wildcard_table_depends_on_all_that_it_matches(folder, declared):
    tables = {"s.v_1": {}, "s.w": {}, "m.t": {}}
    folder.spec({"backend": "BigQuery", "sources": {declared: {}}, "tables": tables})
    folder.sql("s.v_1", "SELECT 1 AS id")
    folder.sql("s.w", "SELECT 1 AS id")
    folder.sql("m.t", "SELECT id FROM `s.v_*`")
    assert edges(folder)["m.t"] == ["s.v_1", declared]


@pytest.fixture
def circle(folder):
    for table, parent in ["ab", "bc", "ca", "dc"]:
        folder.sql(table, f"SELECT id\nFROM {parent}")
    folder.sql("e", "SELECT 1 AS id")
    return {table: {} for table in "abcde"}


def test_a_cycle_is_a_path_that_fails_its_members_and_blocks_what_is_below(folder, circle):
    folder.spec({"tables": circle})
    report = folder.validate()
    assert [report.outcome(t) for t in "abcde"] == [*["failed"] * 3, "blocked", "passed"]
    first = report.diagnostics[0]
    assert (first["code"], first["file"], first["line"]) == ("cycle", "sql/a.sql", 2)
    assert "a -> b -> c -> a" in first["message"]


def test_ignore_deps_cuts_a_cycle_and_deps_adds_an_edge(folder, circle):
    circle["a"] = {"columns": {"id": "int"}}
    circle["c"] = {"ignore_deps": ["a"], "deps": ["e"]}
    folder.spec({"tables": circle})
    assert folder.validate().all_passed
    assert edges(folder)["c"] == ["e"]


@pytest.mark.parametrize(
    ("reads", "file"), [(["a"], None), ([], "sql/t.sql"), (["a", "b"], "specs/spec.yaml")]
)
def test_reads_pins_the_direct_inputs(folder, reads, file):
    sources = {name: {"columns": {"id": "int"}} for name in "ab"}
    folder.spec({"sources": sources, "tables": {"t": {"reads": reads}}})
    folder.sql("t", "SELECT id FROM a")
    report = folder.validate()
    assert report.outcome("t", "lineage") == ("failed" if file else "passed")
    assert [d["file"] for d in report.diagnostics] == ([file] if file else [])


def ancestors(parents, node):
    found = set(parents[node])
    while more := {above for known in found for above in parents[known]} - found:
        found |= more
    return found


@pytest.mark.parametrize("seed", range(30))
def test_order_reach_and_cycles_agree_with_brute_force(seed):
    rng = random.Random(seed)
    nodes = rng.sample(range(12), 12)
    parents = {node: rng.sample(nodes, rng.choice([0, 1, 1, 2])) for node in nodes}
    graph, above = Graph(parents), {node: ancestors(parents, node) for node in nodes}
    order = graph.ordered(nodes)
    assert sorted(order) == sorted(nodes)
    for node in nodes:
        assert graph.upstream([node]) == above[node] | {node}
        assert graph.downstream([node]) == {n for n in nodes if node in above[n]} | {node}
        outside_its_cycle = [parent for parent in parents[node] if node not in above[parent]]
        assert all(order.index(parent) < order.index(node) for parent in outside_its_cycle)
        cycle = graph.cycle_through(node)
        assert bool(cycle) == (node in above[node])
        if cycle:
            assert cycle[0] == cycle[-1] == node
            assert all(parent in parents[child] for child, parent in pairwise(cycle))


def test_depth_is_no_limit():
    graph = Graph({n: [n - 1] for n in range(1, 5000)})
    assert graph.ordered([4999]) == list(range(5000))
    assert graph.cycle_through(0) is None
