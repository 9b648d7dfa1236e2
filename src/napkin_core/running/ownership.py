"""Whether napkin may change or drop what has a given name."""

from napkin_core.errors import InputError
from napkin_core.names import Name
from napkin_core.project.project import Project
from napkin_core.running.context import BuildContext
from napkin_core.warehouses.model import MARK_VERSION, BrokenView, Mark, Relation


def claim(work: BuildContext, name: Name) -> Relation | None:
    """Locks the name until the session ends, and gives what has it now."""
    place = work.table.place
    for other in work.run.entries.get(work.session.key(name), ()):
        if other is not work.table:
            message = f"{name} is the same table in the database as the spec's {other.name}"
            raise InputError.at(place, "name-collision", message)
    if not work.session.try_lock(name):
        message = f"another run is writing {name}"
        raise InputError.at(place, "locked", message, "try again when it has ended")
    old = work.existing(name)
    if old is not None:
        _require_right(work, old, name)
    return old


def app_name(project: Project) -> str | None:
    """Only one that the spec states. A folder's name differs from one checkout to the next."""
    name = project.spec.document.get("app_name")
    return str(name) if name else None


def other_app(project: Project, mark: Mark | None) -> str | None:
    """The project that the mark names, if this one has another name."""
    own, other = app_name(project), mark and mark.get("app")
    return str(other) if own and other and other != own else None


def _require_right(work: BuildContext, old: Relation, name: Name) -> None:
    place = work.table.place
    if old.mark and old.mark.get("version") != MARK_VERSION:
        message = f"a newer napkin made {name}"
        raise InputError.at(place, "not-adopted", message, "upgrade pytest-napkin")
    if work.run.adopts:
        return
    hint = "give --adopt if napkin may take it over"
    if other := other_app(work.project, old.mark):
        message = f'{name} belongs to the project "{other}", and this is "{app_name(work.project)}"'
        hint = "rename the table, or give --adopt if this project may take it over"
        raise InputError.at(place, "not-adopted", message, hint)
    if old.mark:
        return
    # A view has no rows to lose, but its definition may be kept nowhere else.
    if old.kind != "TABLE":
        message = f"{name} is a view that napkin did not create"
        raise InputError.at(place, "not-adopted", message, hint)
    if work.session.has_rows(name):
        message = f"{name} has rows, and napkin did not create it"
        raise InputError.at(place, "not-adopted", message, hint)


def breaks_view(work: BuildContext, change: str, broken: BrokenView) -> InputError:
    message = f"{change} would break the view {broken.view}, which the spec does not own"
    hint = f"{str(broken).splitlines()[0]}\nchange or drop it first, or add it to the spec"
    return InputError.at(work.table.place, "breaks-view", message, hint)
