"""Records what a unit test gives as its expectation."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from napkin_core.authoring.schemas.declaring import Declarer
from napkin_core.common.redaction import PIECE
from napkin_core.common.text_table import opens_as_formula
from napkin_core.common.yaml.writer import Notation
from napkin_core.diagnostics import InputError, Place
from napkin_core.project.entries import Table
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sandbox.execution.database import RunError, TestDatabase
from napkin_core.sandbox.execution.fidelity import first_about
from napkin_core.sandbox.execution.test_cases import UnitTest, read_unit_test, unit_tests_of
from napkin_core.sandbox.execution.unit_tests import UnitTestRun
from napkin_core.sandbox.execution.values import as_data
from napkin_core.sql.types.columns import Shape
from napkin_core.sql.types.sql_type import UNKNOWN

# A sign before a number or an interval, or on its own, calls no function and reads no cell.
_INERT = re.compile(r"[+-](?:[\d .:]|days|inf)*")


def record_expectations(declarer: Declarer, tables: Iterable[Table]) -> None:
    project = declarer.project
    dry_runs, database = DryRuns(project), TestDatabase(project.dialect)
    for case in (case for table in tables for case in unit_tests_of(project, table)):
        try:
            test_run = UnitTestRun(dry_runs, read_unit_test(project, case), database)
            runs = map(dry_runs.of, test_run.to_build)
            is_broken = any(run.has_failed or run.blocked_by for run in runs)
            if not is_broken and _is_stale(test_run):
                _record(declarer, test_run, case)
        except (InputError, RunError) as error:
            declarer.warn(f"napkin: the test {case.name} is not recorded: {error}")


def _is_stale(test_run: UnitTestRun) -> bool:
    try:
        return any(diagnostic.code == "rows-differ" for diagnostic in test_run.verdict())
    except InputError:
        return True


def _record(declarer: Declarer, test_run: UnitTestRun, case: UnitTest) -> None:
    """An expectation that names some columns goes on naming those."""
    built, source = test_run.run(), case.expect and case.expect[0]
    names: list[str] = []
    if case.expect and (not isinstance(source, Path) or source.exists()):
        loose = Shape(tuple(c._replace(type=UNKNOWN) for c in built.shape.columns), is_open=True)
        names = [column.name for column in test_run.read(case.expect, loose)[0]]
    columns = [c for c in built.shape.columns if c.name in names] or list(built.shape.columns)
    if gap := first_about(built.fidelity_gaps, (column.name for column in columns)):
        raise InputError(gap)
    positions = [built.shape.columns.index(column) for column in columns]
    rows = [tuple(row[n] for n in positions) for row in built.rows]
    rows = rows if case.ordered else sorted(rows, key=_in_a_steady_order)
    data = as_data(columns, rows, declarer.project.dialect)
    file = source if isinstance(source, Path) else case.folder and case.folder / "expect.yaml"
    names = [column.name for column in columns]
    if file:
        _refuse_secrets(declarer, case, file, names, rows)
        declarer.edits.write(file, _as_file(file, names, data))
    else:
        file, path = declarer.places.setting(case.table, Table.tests)
        _refuse_secrets(declarer, case, file, names, rows)
        declarer.edits.set(file, (*path, case.name, "expect"), data)


def _refuse_secrets(
    declarer: Declarer, case: UnitTest, file: Path, names: list[str], rows: list[tuple[Any, ...]]
) -> None:
    project = declarer.project
    arguments = " ".join(_texts_in(case.args)).lower()
    defaults = " ".join(_texts_in(project.spec.vars)).lower()
    written = declarer.edits.text(file).lower()

    def is_stand_in(found: str) -> bool:
        """Allows a value that the test gives in this file, or a short one like `token: none`."""
        if len(found) < PIECE:
            return found in arguments or found in defaults
        return found in arguments and found in written

    for position, name in enumerate(names):
        texts = _texts_in([name, *(row[position] for row in rows)])
        secrets = (found for text in texts for found in project.masker.secrets_in(text))
        if not all(is_stand_in(secret.lower()) for secret in secrets):
            message = f'the column "{name}" holds a secret; write an expectation that leaves it out'
            raise InputError.at(Place(file), "bad-test", message)


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _texts_in(item)
    elif value is not None:
        yield value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _in_a_steady_order(row: tuple[Any, ...]) -> list[tuple[int, Any]]:
    return [(0, v) if isinstance(v, int | float) else (1, str(v)) for v in row]


def _as_file(path: Path, names: list[str], rows: list[dict[str, Any]]) -> str:
    suffix, json = path.suffix.lower(), Notation(is_json=True)
    if suffix in (".csv", ".tsv"):
        cells = [names, *(row.values() for row in rows)]
        if any(_is_formula(cell) for row in cells for cell in row):
            # An apostrophe before it would be read back as part of the value.
            message = f"a spreadsheet would open a text in {path.name} as a formula"
            advice = "keep the expected rows in a YAML or JSON file"
            raise InputError.at(Place(path), "bad-test", f"{message}; {advice}")
        lines = [("\t" if suffix == ".tsv" else ",").join(map(_as_csv, row)) for row in cells]
    elif suffix in (".ndjson", ".jsonl"):
        lines = list(map(json.inline, rows))
    elif suffix in (".json", ".yaml", ".yml"):
        lines = Notation(is_json=suffix == ".json").document(rows)
    else:
        raise InputError.at(Place(path), "bad-test", f"napkin writes no {suffix} file")
    return "".join(f"{line}\n" for line in lines)


def _is_formula(value: Any) -> bool:
    return isinstance(value, str) and opens_as_formula(value) and not _INERT.fullmatch(value)


def _as_csv(value: Any) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else Notation(is_json=True).inline(value)
    is_plain = text and text == text.strip() and not set(text) & set(',;|\t"\r\n')
    return text if is_plain else '"' + text.replace('"', '""') + '"'
