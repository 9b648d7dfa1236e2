"""The `assert.*` functions that routine tests may call without defining them."""

from pathlib import Path

from napkin_core.columns.types import BOOLEAN
from napkin_core.diagnostics import Place
from napkin_core.names import Case, Name
from napkin_core.sql.routines import Routine, RoutineParameter

_SAME = "$expected IS NOT DISTINCT FROM $actual"
_SAME_SORTED = "list_sort($expected) IS NOT DISTINCT FROM list_sort($actual)"
_OF_TWO = {
    **dict.fromkeys(["equals", "array_equals", "struct_equals"], _SAME),
    **dict.fromkeys(["array_equals_any_order", "map_equals"], _SAME_SORTED),
    "json_equals": "to_json($expected) IS NOT DISTINCT FROM to_json($actual)",
}
_OF_ONE = {
    "true": ("$actual", "true"),
    "false": ("NOT $actual", "false"),
    "null": ("$actual IS NULL", "NULL"),
    "not_null": ("$actual IS NOT NULL", "a value"),
    "array_empty": ("len($actual) = 0", "an empty array"),
}


def _shown(name: str) -> str:
    return f"coalesce(CAST(${name} AS TEXT), 'NULL')"


def _helper(name: str, parameters: list[str], test: str, wanted: str) -> Routine:
    complaint = f"'napkin: expected ' || {wanted} || ', but got ' || {_shown('actual')}"
    return Routine(
        Name.parse(f"assert.{name}", Case.IGNORED),
        Place(Path(__file__)),
        list(map(RoutineParameter, parameters)),
        BOOLEAN,
        native=f"CASE WHEN {test} THEN true ELSE error({complaint}) END",
    )


ASSERT_HELPERS = [
    *(
        _helper(name, ["expected", "actual"], test, _shown("expected"))
        for name, test in _OF_TWO.items()
    ),
    *(_helper(name, ["actual"], test, f"'{words}'") for name, (test, words) in _OF_ONE.items()),
    _helper(
        "approx_equals",
        ["expected", "actual", "tolerance"],
        "abs($expected - $actual) <= $tolerance",
        f"'about ' || {_shown('expected')}",
    ),
]
