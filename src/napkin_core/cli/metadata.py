"""`napkin metadata`: show and apply, which read and write columns as JSON field lists."""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from napkin_core.authoring.schemas import metadata
from napkin_core.authoring.schemas.metadata import SchemaError
from napkin_core.cli.options import Options, Parser
from napkin_core.cli.output import print_json
from napkin_core.common.files import shown
from napkin_core.common.flags import Flag, add_flags
from napkin_core.diagnostics import InputError
from napkin_core.project.project import Project

Answer = Callable[[Project, Options], dict[str, Any]]


def add_metadata(parser: Parser) -> None:
    about = "print the columns of every table and source"
    _add_shared_flags(parser.command("show", about, partial(_respond, _show)))

    about = "replace the columns of one table or source"
    command = parser.command("apply", about, partial(_respond, _apply))
    command.add("--namespace NAME", "a table or source, which may be new", required=True)
    command.add("--schema FILE", "a JSON list of fields, or - for stdin")
    command.add("--schema-json JSON", "the list itself; beats --schema")
    command.add("--evolved", "accepted, and changes nothing")
    _add_shared_flags(command)


def _add_shared_flags(parser: Parser) -> None:
    parser.add("-p --pipeline NAME", "fail unless it is app_name")
    parser.add("--output", "either way, it is JSON", choices=("json", "text"), default="json")
    parser.add_shared("spec")

    def add_as_config(*_: str, **settings: Any) -> None:
        parser.add_argument("--config", **settings)

    add_flags(add_as_config, [Flag("spec-file", "FILE", "the same as -s")], "spec_steps", "")


def _respond(answer: Answer, options: Options) -> int:
    project = options.load_project()
    try:
        if options.pipeline not in (None, project.spec.name):
            known = project.spec.name
            raise SchemaError(f"unknown pipeline '{options.pipeline}'; the spec's is '{known}'")
        result = {"ok": True} | answer(project, options)
    except SchemaError as error:
        result = {"ok": False, "error": str(error)}
    except InputError as error:
        found = error.diagnostics[0]
        text = "; ".join(filter(None, [found.message, found.hint]))
        result = {"ok": False, "error": f"{shown(found.place.file)}:{found.place.line}: {text}"}
    print_json(project.masker.data(result))
    return 0 if result["ok"] else 1


def _show(project: Project, options: Options) -> dict[str, Any]:
    return {"pipeline": project.spec.name, "namespaces": metadata.namespaces(project)}


def _apply(project: Project, options: Options) -> dict[str, Any]:
    fields = metadata.read_fields(_schema_text(options))
    metadata.apply(project, options.namespace, fields)
    return {"namespace": options.namespace, "fields_written": len(fields), "evolved": True}


def _schema_text(options: Options) -> str:
    if options.schema_json is not None:
        return str(options.schema_json)
    if options.schema is None:
        raise SchemaError("one of --schema or --schema-json is required")
    try:
        if options.schema == "-":
            return sys.stdin.read()
        # PowerShell redirects output as UTF-16.
        data = Path(options.schema).read_bytes()
        return data.decode(json.detect_encoding(data))
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise SchemaError(f"failed to read schema file '{options.schema}': {reason}") from None
