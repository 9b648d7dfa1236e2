"""How far a backfill has come. It is kept in the table's mark, and written with each day's rows."""

import hashlib
import json
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import Any, Self

from napkin_core.plan.backfills import Days
from napkin_core.project.entries import Table
from napkin_core.run.context import RunContext
from napkin_core.run.fingerprints import fingerprint
from napkin_core.warehouses.model import Mark, Relation, Session, comment_with

FRESH_FOR = timedelta(hours=24)
"""Sources change unseen, so older progress is used only on request."""

_KEY = "backfill"


@dataclass
class BackfillProgress:
    start: date
    end: date
    definition: str
    """A digest of its SQL, and of the rules that its days were tested by."""
    inputs: str
    """A digest of the runs that last built the tables above."""
    done: set[date] = field(default_factory=set)
    has_failed: bool = False
    at: datetime = field(default_factory=lambda: datetime.now(UTC))
    table: Mark | None = None
    """In a copy, the table itself and its SQL as they stood when the backfill began."""

    @classmethod
    def new(
        cls, run: RunContext, session: Session, table: Table, days: Days, is_checked: bool
    ) -> Self:
        above = (e for e in run.project.graph.upstream([table]) if e is not table)
        relations = filter(None, (run.present.get(session.key(e.db_name)) for e in above))
        runs = sorted((str(r.name), str(r.mark.get("run"))) for r in relations if r.mark)
        rules = is_checked and [table.settings.get(key) for key in ("columns", "assertions")]
        return cls(days.start, days.end, _digest([fingerprint(run, table), rules]), _digest(runs))

    @classmethod
    def of(cls, relation: Relation | None) -> Self | None:
        try:
            said = ((relation and relation.mark) or {})[_KEY]
            start, end = date.fromisoformat(said["start"]), date.fromisoformat(said["end"])
            bits, at = int(said["done"], 16), datetime.fromisoformat(said["at"])
            done = {start + timedelta(n) for n in range(bits.bit_length()) if bits >> n & 1}
            digests = said["definition"], said["inputs"]
            return cls(start, end, *digests, done, said["failed"], at, said.get("table"))
        except (LookupError, TypeError, ValueError):
            return None

    def notes(self, *more: date) -> dict[str, Any]:
        """One bit for each day, so that years of them fit in a comment."""
        bits = sum(1 << (day - self.start).days for day in {*self.done, *more})
        said = {"start": str(self.start), "end": str(self.end), "done": f"{bits:x}"}
        facts: Mark = {
            "definition": self.definition,
            "inputs": self.inputs,
            "failed": self.has_failed,
        }
        facts["table"] = self.table
        return {_KEY: said | facts | {"at": datetime.now(UTC).isoformat(timespec="seconds")}}

    def why_stale(self, now: "BackfillProgress") -> str | None:
        """Why the days that are done might come out otherwise today."""
        if self.definition != now.definition:
            return "the table's SQL, arguments or rules have changed"
        if self.inputs != now.inputs:
            return "a table that it reads has been built since"
        if self.has_failed:
            return "it failed, and mending the inputs may have changed other days too"
        return "that was over a day ago" if now.at - self.at > FRESH_FOR else None


def _digest(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def save(session: Session, table: Table, progress: BackfillProgress | None) -> None:
    """Between days. None leaves no trace of the backfill."""
    relation = session.relation(table.db_name)
    if relation and (mark := relation.mark) and mark.pop(_KEY, None):
        mark |= progress.notes() if progress else {}
        session.set_comment(relation, comment_with(relation.comment, mark))
