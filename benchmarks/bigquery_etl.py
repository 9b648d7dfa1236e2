"""Measure napkin on a checkout of mozilla/bigquery-etl, which is left unchanged.

`queries` wants the branch generated-sql, and `tests` the branch main. Both take only the datasets
whose name has an even CRC-32, from which the rules were written.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from sqlglot import exp

from napkin_core.checks.suite import Suite
from napkin_core.common.flags import Request
from napkin_core.common.names import Name
from napkin_core.project.entries import Table
from napkin_core.project.project import Project
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sql.types.comparison import differences
from napkin_core.sql.types.sql_type import SqlType


def is_taken(name: object) -> bool:
    return zlib.crc32(str(name).split(".")[-2].encode()) % 2 == 0


def count_tests() -> None:
    suite, counts = Suite(Project.load(Request())), Counter[tuple[str, str]]()
    for check in suite.checks.values():
        if check.kind == "test" and is_taken(check.path[1]):
            counts[check.path[0], suite.result(check)["outcome"]] += 1
    for (section, outcome), count in sorted(counts.items()):
        print(f"tests of {section}: {count} {outcome}")


def has_known_inputs(dry_runs: DryRuns, table: Table) -> bool:
    sql = dry_runs.project.sql(table)
    shapes = [dry_runs.shape_of(entry) for entry in sql.inputs]
    is_whole = all(not s.is_open and all(c.type.is_known for c in s.columns) for s in shapes)
    is_federated = any("EXTERNAL_QUERY" in script.text.value for script in sql.first)
    return is_whole and not sql.problems and not is_federated


def count_verdicts(suite: Suite, tables: list[Table]) -> list[Table]:
    """Gives the tables that pass."""
    outcomes = {t: suite.result(suite.checks[f"tables::{t.name}::dry_run"]) for t in tables}
    print("dry runs:", dict(Counter(result["outcome"] for result in outcomes.values())))
    for table, result in outcomes.items():
        if result["outcome"] != "passed":
            print(" ", result["outcome"], table, [d["message"] for d in result["diagnostics"]][:1])
    return [table for table, result in outcomes.items() if result["outcome"] == "passed"]


def count_types(dry_runs: DryRuns, tables: list[Table]) -> None:
    dialect, matches = dry_runs.project.dialect, []
    for table in tables:
        for declared in table.contract.columns if table.contract else ():
            if found := dry_runs.of(table).shape.find(declared, dialect.columns):
                differs = list(differences(declared.name, declared.type, found.type, dialect))
                matches.append(found.type.is_known and not differs)
    print(f"types: {sum(matches)} of {len(matches)} columns match schema.yaml")


def json_names(fields: Iterable[tuple[str, SqlType]]) -> Iterator[str]:
    for name, kind in fields:
        yield from [name] if kind.kind == "JSON" else json_names(kind.fields)


def misspell(dry_runs: DryRuns, table: Table) -> int | None:
    """Changes one column or field in the table's file, and gives its line. JSON has any key."""
    project = dry_runs.project
    inputs = map(dry_runs.shape_of, project.sql(table).inputs)
    in_json = set(json_names((c.name, c.type) for shape in inputs for c in shape.columns))
    script, file = project.sql(table).first[0], project.file_of(table)
    trees = [s.take_tree() for s in script.statements if s.query]
    columns = (column for tree in trees for column in tree.find_all(exp.Column))
    plain = (c.this for c in columns if in_json.isdisjoint(part.name for part in c.parts[:-1]))
    names = [n for n in plain if isinstance(n, exp.Identifier) and n.meta.get("start")]
    lines = file.read_text().split("\n")
    random.Random(str(table.name)).shuffle(names)
    for name in names:
        place = script.text.locate(name.meta["start"] + name.quoted)
        line, at = lines[place.line - 1] if place.file == file else "", place.column - 1
        if line[at:].startswith(name.name):
            lines[place.line - 1] = f"{line[:at]}zq{line[at:]}"
            file.write_text("\n".join(lines))
            return place.line
    return None


def count_misspellings(names: list[Name]) -> None:
    project, caught = Project.load(Request()), []
    clean = DryRuns(project)
    for table in (project.tables[name] for name in names):
        clean.of(table)
        file = project.file_of(table)
        original = file.read_bytes()
        if line := misspell(clean, table):
            project.forget([table])
            errors = [d for d in clean._attempt(table).diagnostics if d.is_error]
            caught.append(any(d.place.line == line and d.place.file == file for d in errors))
            if not caught[-1]:
                print(f"  missed {table}:{line}", [d.message for d in errors][:1])
            file.write_bytes(original)
    print(f"misspellings: {sum(caught)} of {len(caught)} fail at their line")


def count_queries() -> None:
    suite = Suite(Project.load(Request()))
    taken = (t for t in suite.project.tables.values() if is_taken(t.name))
    passing = count_verdicts(suite, [t for t in taken if has_known_inputs(suite.dry_runs, t)])
    count_types(suite.dry_runs, passing)
    count_misspellings([table.name for table in passing])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["queries", "tests"])
    parser.add_argument("checkout", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="napkin-benchmark-") as work:
        shutil.copytree(options.checkout, Path(work, "tree"), ignore=shutil.ignore_patterns(".git"))
        os.chdir(work)
        os.environ["NAPKIN_CACHE_DIR"] = str(Path(work, "cache"))
        init = [Path(sys.executable).with_name("napkin"), "init", "--from-bqetl", "tree"]
        subprocess.run(init, check=True, stdout=subprocess.DEVNULL)
        (count_queries if options.what == "queries" else count_tests)()


if __name__ == "__main__":
    main()
