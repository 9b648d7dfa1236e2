"""Changes the table names in one statement that is about to be sent."""

from collections.abc import Callable
from contextlib import suppress

from napkin_core.diagnostics import COMMAND_LINE, Place
from napkin_core.dialects.model import Dialect
from napkin_core.errors import InputError
from napkin_core.names import Name
from napkin_core.sql.renaming import renames
from napkin_core.sql.script import Script
from napkin_core.sql.statements import Statement, StatementKind
from napkin_core.text import Text


def traced(sql: str) -> Text:
    """However it is edited, the column of a place in it is an offset into `sql`."""
    return Text(sql, lambda offset: Place(COMMAND_LINE, 1, offset))


def only_statement(text: Text, dialect: Dialect) -> Statement | None:
    """None for what napkin cannot read, which is then for the engine to judge."""
    with suppress(InputError):
        statements = Script(text, dialect).statements
        return statements[0] if len(statements) == 1 else None
    return None


def with_names(text: Text, dialect: Dialect, rename: Callable[[Name], Name | None]) -> Text:
    statement = only_statement(text, dialect)
    if statement is None:
        return text
    is_table = statement.subject and statement.kind is not StatementKind.FUNCTION
    found = [*statement.references, *([statement.subject] if is_table else [])]
    if statement.kind is StatementKind.OTHER:
        # The word after the first is a table only in the likes of ANALYZE t.
        found += [m for m in statement.mentions if m.start > statement.tokens[1].start]
    references = {reference.start: reference for reference in found if reference}
    return text.edited(renames(references.values(), rename, dialect), 0, len(text.value))
