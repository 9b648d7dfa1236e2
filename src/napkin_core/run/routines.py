"""Publishes routines, each once in a run."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from napkin_core.common import remote_files
from napkin_core.common.errors import DatabaseError, InputError, UsageError
from napkin_core.common.mapped_text import Text
from napkin_core.common.names import Name
from napkin_core.plan.routines import definition, follow_ups
from napkin_core.run.context import BuildContext, RunContext, refused
from napkin_core.sql.parser.routines import Routine
from napkin_core.warehouses.model import Session


def publish(run: RunContext, session: Session, routines: Iterable[Routine]) -> None:
    """Takes them callees first. A name's overloads go together, or not at all."""
    subject = session.subject
    for routine in routines:
        with run.publishing:
            if routine.name not in run.published:
                _publish(BuildContext(run, run.project.stand_in(routine), session), routine.name)
                run.published.add(routine.name)
    session.subject = subject


def _publish(context: BuildContext, name: Name) -> None:
    project, session, db_name = context.project, context.session, context.table.db_name
    overloads = [routine for routine in project.library.routines if routine.name == name]
    if len(overloads) > 1 and not project.dialect.user_types:
        raise InputError.at(overloads[1].place, "duplicate-name", f"{name} is defined twice")

    def execute(text: Text) -> None:
        with context.blaming(text):
            session.execute(text.value)

    texts = [definition(project, routine, context.run.translator) for routine in overloads]
    try:
        session.create_namespace(db_name)
        with session.transaction():
            session.publish_routine(db_name, [partial(execute, text) for text in texts])
            for routine in overloads:
                for text in follow_ups(project, routine):
                    execute(text)
    except DatabaseError as error:
        raise refused(error, overloads[0].place) from None


def library_uploads(folder: Path | None, bucket: str | None, prefix: str) -> dict[Path, Path]:
    """Finds the JavaScript files that routines import, and where in the bucket each goes."""
    if not (folder or bucket or prefix):
        return {}
    if not (folder and bucket):
        raise UsageError("an upload needs both --dependency-dir and --gcs-bucket")
    if not (files := sorted(folder.rglob("*.js"))):
        raise UsageError(f"{folder} holds no .js file")
    root = remote_files.as_path(bucket if "://" in bucket else f"gs://{bucket}")
    return {f: root / prefix.strip("/") / f.relative_to(folder) for f in files}
