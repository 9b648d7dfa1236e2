"""Puts SQL into the backend's dialect, knowing the types that its meaning depends on."""

import threading
from collections.abc import Iterable
from dataclasses import replace

from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from napkin_core.columns.model import UNKNOWN_SHAPE
from napkin_core.columns.types import to_sqlglot
from napkin_core.errors import InputError
from napkin_core.names import Name
from napkin_core.project.entries import Table
from napkin_core.sandbox.dry_runs import DryRuns
from napkin_core.sql.parsing import parse
from napkin_core.sql.resolve.analysis import Input
from napkin_core.sql.resolve.queries import resolve
from napkin_core.sql.tokens import tokenize
from napkin_core.sql.translate.backends import Untranslatable, mend
from napkin_core.text import Text
from napkin_core.warehouses.model import Session


class Translator:
    def __init__(self, dry_runs: DryRuns) -> None:
        self._dry_runs = dry_runs
        self._project = dry_runs.project
        self.lock = threading.RLock()
        self.busy: set[Session] = set()
        """The sessions that wait for a translation."""
        self._thread = threading.local()

    def read_columns_from(self, session: Session) -> None:
        """For whatever this thread translates from here on."""
        self._thread.session = session

    def __call__(self, table: Table, text: Text, earlier: Iterable[Text] = ()) -> Text:
        """The texts have db names in them. `earlier` are the statements that run before it."""
        source, target = self._project.dialect, self._project.backend.dialect
        if source is target:
            return text
        tree = parse(tokenize(text, source), text, source)
        with self.lock:
            self._annotate(table, tree, text)
        try:
            mend(tree, source, target)
            sql = tree.sql(target.sqlglot, pretty=True, unsupported_level=ErrorLevel.RAISE)
        except Exception as error:
            # sqlglot's printer also raises plain errors, on trees that it did not foresee.
            why = f": {error}" * isinstance(error, SqlglotError | Untranslatable)
            message = f"this cannot be said in {target.title}{why}"
            hint = f"run it on {source.title}, or write it for {target.title}"
            raise InputError.at(text.locate(0), "untranslatable", message, hint) from None
        return Text.made_at(sql, text.locate(0))

    def _annotate(self, table: Table, tree: exp.Expr, text: Text) -> None:
        dry_runs, entries = self._dry_runs, self._dry_runs.by_db_name

        def find_table(name: Name) -> Input:
            return Input(
                name, dry_runs.shape_of(entries[name]) if name in entries else UNKNOWN_SHAPE
            )

        query = tree if isinstance(tree, exp.Query) else tree.expression
        if isinstance(query, exp.Query):
            # The resolver rewrites the tree that it is given.
            pairs = list(zip(query.walk(), query.copy().walk(), strict=True))
            context = dry_runs.binder(table, lambda: UNKNOWN_SHAPE).context
            types = resolve(pairs[0][1], text, replace(context, find_table=find_table)).types
            for node, twin in pairs:
                if id(twin) in types and not isinstance(node.parent, exp.Bracket):
                    node.type = to_sqlglot(types[id(twin)].shallow)
