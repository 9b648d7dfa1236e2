"""Writes what napkin knows of PostgreSQL's or SQLite's functions, out of the engine's catalogue.

    python tools/catalogues.py postgres URL     an empty database, where extensions may be created
    python tools/catalogues.py sqlite PROGRAM   the sqlite3 shell

Use the newest release of each, so that a new function is no false alarm.
"""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

DIALECTS = Path(__file__).parents[1] / "src/napkin_core/sql/dialects"

TYPES = """
SELECT t.oid, coalesce(e.typname || '[]', t.typname), t.typcategory, t.typispreferred,
       t.typtype, nullif(t.typbasetype, 0), coalesce(r.rngsubtype, m.rngsubtype), r.rngmultitypid,
       t.typsubscript <> 0
FROM pg_type t
LEFT JOIN pg_type e ON e.typarray = t.oid
LEFT JOIN pg_range r ON r.rngtypid = t.oid
LEFT JOIN pg_range m ON m.rngmultitypid = t.oid
ORDER BY 2
"""
FUNCTIONS = """
SELECT proname, p.oid >= 16384, coalesce(nullif(aggkind, 'n'), prokind), proargtypes::oid[],
       prorettype, proretset, pronargdefaults, nullif(provariadic, 0), proargnames,
       proargmodes::text[], proallargtypes
FROM pg_proc p LEFT JOIN pg_aggregate ON aggfnoid = p.oid
WHERE pronamespace <> 'information_schema'::regnamespace AND prokind <> 'p'
ORDER BY 1, 2, proargtypes::regtype[]::text
"""
OPERATORS = """
SELECT oprname, oid >= 16384, array_remove(ARRAY[oprleft, oprright], 0), oprresult
FROM pg_operator ORDER BY 1, 2, oprleft::regtype::text, oprright::regtype::text
"""
CASTS = "SELECT castsource, casttarget, castcontext FROM pg_cast WHERE castsource <> casttarget"
KEYWORDS = "SELECT upper(word), catcode, barelabel FROM pg_get_keywords() ORDER BY 1"
# The shell adds functions that the library lacks. Full-text search is in both.
SQLITE_FUNCTIONS = """
SELECT DISTINCT name, type, narg FROM pragma_function_list
WHERE builtin OR name IN ('bm25', 'highlight', 'match', 'matchinfo', 'offsets', 'snippet')
ORDER BY 1, 2, 3
"""
NOT_FOR_QUERIES = ("internal", "cstring", "trigger", "event_trigger", "_handler")


def postgres(url):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        for (name,) in connection.execute("SELECT name FROM pg_available_extensions ORDER BY 1"):
            connection.execute(f'CREATE EXTENSION IF NOT EXISTS "{name}" CASCADE')
        types, functions, operators, casts, keywords = (
            connection.execute(query).fetchall()
            for query in (TYPES, FUNCTIONS, OPERATORS, CASTS, KEYWORDS)
        )
        version = connection.execute("SHOW server_version").fetchone()[0]
    names = {oid: name for oid, name, *_ in types}
    names |= {oid: names[base] for oid, _, _, _, _, base, *_ in types if base}
    entries = defaultdict(list, {"release postgres": version})
    entries |= _types(types, casts, names)
    for name, *row in functions:
        form = _function(names, *row)
        if not any(t.endswith(NOT_FOR_QUERIES) for t in [*form["takes"], form["gives"]]):
            entries[f"function {name}"].append(form)
    for name, is_contrib, takes, gives in operators:
        form = {"takes": [names[t] for t in takes], "gives": names[gives]}
        entries[f"operator {name}"].append(form | _present(is_contrib=is_contrib))
    for word, category, is_bare in keywords:
        entries[f"keywords {category}"].append(word)
        entries["keywords after AS"] += [] if is_bare else [word]
    del entries["keywords U"]
    return entries


def _types(types, casts, names):
    targets = defaultdict(dict)
    for source, target, context in sorted(casts, key=lambda cast: names[cast[1]]):
        targets[source][names[target]] = context
    return {
        f"type {name}": _present(
            category=category,
            is_preferred=is_preferred,
            base=names.get(base),
            subtype=names.get(subtype),
            multirange=names.get(multirange),
            has_subscripts=has_subscripts,
            casts=targets[oid],
        )
        for oid, name, category, is_preferred, kind, base, subtype, multirange, has_subscripts in (
            types
        )
        if kind != "c" and not name.endswith(("[]", *NOT_FOR_QUERIES))
    }


def _function(names, is_contrib, kind, takes, gives, is_set, defaults, rest, labels, modes, every):
    parameters = list(zip(labels or [], modes or "i" * len(takes), every or takes, strict=False))
    return {"takes": [names[t] for t in takes], "gives": names[gives]} | _present(
        kind=kind != "f" and kind,
        is_set=is_set,
        defaults=defaults,
        variadic=names.get(rest),
        names=[label for label, mode, _ in parameters if mode in "ibv"],
        columns=[(label, names[t]) for label, mode, t in parameters if mode in "obt"],
        is_contrib=is_contrib,
    )


def _present(**values):
    return {key: value for key, value in values.items() if value}


def sqlite(program):
    def rows(query):
        output = subprocess.check_output([program, "-json", ":memory:", query])
        return [tuple(row.values()) for row in json.loads(output)]

    entries = defaultdict(list, {"release sqlite": rows("SELECT sqlite_version()")[0][0]})
    for name, kind, count in rows(SQLITE_FUNCTIONS):
        entries[f"function {name}"].append([kind, count])
    return entries


if __name__ == "__main__":
    engine, where = sys.argv[1:]
    found = {"postgres": postgres, "sqlite": sqlite}[engine](where)
    lines = (f"{key}\t{json.dumps(value, separators=(',', ':'))}\n" for key, value in found.items())
    next((DIALECTS / engine).rglob("catalogue.tsv")).write_text("".join(lines), encoding="utf-8")
