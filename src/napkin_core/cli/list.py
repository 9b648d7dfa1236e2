"""`napkin list`, which lists the database's tables, and `napkin tags`, which lists the spec's."""

from typing import Any

from napkin_core.cli.options import Options, Parser
from napkin_core.cli.output import log
from napkin_core.common.text_table import as_table


def add_list(parser: Parser) -> None:
    parser.add_shared("format", "database", "spec")


def list_command(options: Options) -> None:
    from napkin_core.run.table_info import relation_facts

    project = options.load_project()
    with options.session(project) as (_, session):
        facts = relation_facts(project, session)
    options.print_result(facts, _as_table)


def _as_table(rows: list[dict[str, Any]]) -> str:
    for row in rows:
        row["built_at"] = (row["built_at"] or "")[:19].replace("T", " ")
    titles = ("name", "kind", "in the spec", "as a", "built (UTC)")
    cells = [[cell or "" for cell in row.values()] for row in rows]
    return as_table(titles, cells) if rows else "the database has no tables"


def add_tags(parser: Parser) -> None:
    parser.add_shared("format", "spec")


def tags_command(options: Options) -> None:
    tables = options.load_project().tables.values()
    names = sorted({tag for table in tables for tag in table.tags})
    tagged = {tag: [str(table.name) for table in tables if tag in table.tags] for tag in names}
    if not tagged and options.format == "text":
        log.info("no table has a tag")
    options.print_result(tagged, _as_outline)


def _as_outline(tagged: dict[str, list[str]]) -> str:
    return "\n".join("\n  ".join([f"{tag}:", *names]) for tag, names in tagged.items())
