"""Checks a document against the JSON Schema, in the user's words and at their lines."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import jsonschema

from napkin_core.common.yaml.document import Map, Seq
from napkin_core.diagnostics import (
    COMMAND_LINE,
    Diagnostic,
    InputError,
    Place,
    did_you_mean,
    hints,
    listing,
)
from napkin_core.project.spec.schema import Schema

_MOST_MISTAKES = 50
_KINDS = {
    "object": "a map",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
}
_EXAMPLES = {
    "tables": "tables: {shop.orders: {}}",
    "sources": "sources: {raw.orders: {columns: {id: int}}}",
    "columns": "columns: {id: int, status: text}, or columns: ../schemas/orders.json",
    "create_action": "create_action: {sql_file: {source: orders.sql}}",
    "sql_file": "sql_file: {source: orders.sql}",
    "sql_query": "sql_query: {query: SELECT 1 AS id}",
    "preprocessors": "preprocessors: [{table_prefix: {value: dev}}]",
    "selectors": "selectors: {nightly: {steps: --only tag:daily}}",
}


def validate(document: Map, schema: Schema) -> None:
    errors = jsonschema.Draft7Validator(schema).iter_errors(document)
    explained = (diagnostic for error in errors for diagnostic in _explain(error, document))
    found = sorted(set(islice(explained, _MOST_MISTAKES)), key=lambda d: (d.place, d.message))
    if next(explained, None):
        more = f"the spec has more mistakes than these {len(found)}"
        found[-1] = replace(found[-1], hint=hints(found[-1].hint, more))
    if found:
        raise InputError(*found)


def check_schema(key: str, schema: Schema, place: Place, taken: Collection[str]) -> None:
    """Refuses the schema that a plugin gives for a key of its own, if it cannot be used."""
    if key in taken:
        raise InputError.at(place, "plugin-error", f'the spec already has a key "{key}"')
    try:
        jsonschema.Draft7Validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        message = f'the JSON Schema of "{key}" is not valid: {error.message}'
        raise InputError.at(place, "plugin-error", message) from None


def _explain(error: jsonschema.ValidationError, document: Map) -> Iterator[Diagnostic]:
    key_place, place = _locate(document, error.absolute_path)
    subject = next((f'"{k}"' for k in reversed(error.absolute_path) if isinstance(k, str)), "")
    if error.absolute_path and isinstance(error.absolute_path[-1], int):
        subject = f"an item of {subject}"
    value: Any = error.instance
    wanted: Any = error.validator_value
    schema: Any = error.schema
    message, hint = f"{subject} is not valid: {error.message}", None
    match error.validator:
        case "additionalProperties" if schema.get("properties"):
            yield from _unknown_keys(value, schema, subject or "the spec")
            return
        case "type":
            kinds = [wanted] if isinstance(wanted, str) else wanted
            message = f"{subject} must be " + " or ".join(_KINDS[k] for k in kinds if k in _KINDS)
            hint = _type_hint(error, kinds, place)
        case "enum":
            message = f"{subject} must be one of {listing(wanted)}"
            hint = did_you_mean(str(value), map(str, wanted))
        case "minimum":
            message = f"{subject} must be at least {wanted}"
        case "required":
            missing = listing(f'"{key}"' for key in wanted if key not in value)
            message, place = f"{subject} needs {missing}", key_place
        case "pattern" if "examples" in schema:
            message = f"{subject} must look like " + " or ".join(schema["examples"])
        case "minProperties" | "maxProperties" if "properties" in schema and wanted == 1:
            amount = "exactly" if "maxProperties" in schema else "at least"
            message = f"{subject} takes {amount} one of {listing(schema['properties'])}"
            place = key_place
    yield Diagnostic("bad-value", message, place, hint)


def _type_hint(error: jsonschema.ValidationError, kinds: list[str], place: Place) -> str | None:
    value = error.instance
    if "string" in kinds and isinstance(value, int | float):
        is_typed = place.file == COMMAND_LINE
        return f"""write it as JSON text: '"{value}"'""" if is_typed else "put the value in quotes"
    if "string" in kinds and isinstance(value, Map) and not any(value.values()):
        return 'put a value in quotes if it starts with "{"'
    if "array" in kinds and "string" not in kinds and value is not None:
        return 'put it in [ ], or on a line of its own after "- "'
    section = [step for step in error.absolute_path if isinstance(step, str)]
    if section and section[-1] in _EXAMPLES:
        return f"for example, {_EXAMPLES[section[-1]]}"
    keys = error.schema.get("properties") if isinstance(error.schema, dict) else None
    return f"its keys are {listing(keys)}" if isinstance(keys, dict) else None


def _unknown_keys(value: Map, schema: Any, subject: str) -> Iterator[Diagnostic]:
    known, patterns = schema["properties"], schema.get("patternProperties", ())
    for key in value:
        if key not in known and not any(re.search(pattern, key) for pattern in patterns):
            message = f'unknown key "{key}" in {subject}'
            yield Diagnostic("unknown-key", message, value.key_at(key), _key_hint(key, schema))


def _key_hint(key: str, schema: Any) -> str:
    if key.endswith((")", ">")):
        return 'inside { }, put a value with a comma in quotes: "decimal(18,2)"'
    known = schema["properties"]
    homes = [" > ".join(path) for path in _homes(key, schema)]
    misplaced = f"it is a key of {', or of '.join(homes[:2])}" if homes else None
    return hints(did_you_mean(key, known), misplaced) or f"the keys here are {listing(known)}"


def _homes(key: str, schema: Any) -> Iterator[tuple[str, ...]]:
    """Finds the maps below this one that have a key, which may not be indented far enough."""
    for name, inner in schema.get("properties", {}).items():
        if isinstance(inner, bool):
            continue
        if key in inner.get("properties", ()):
            yield (name,)
        else:
            yield from ((name, *path) for path in _homes(key, inner))


def _locate(document: Map, path: Iterable[str | int]) -> tuple[Place, Place]:
    """The place of a value's key, and its own."""
    node: Any = document
    places = (document.place, document.place)
    for step in path:
        if isinstance(node, Seq):
            places = (node.places[int(step)],) * 2
            node = node[int(step)]
        else:
            places = (node.key_at(step), node.at(step))
            node = node[step]
    return places
