"""Typed attributes over a map of YAML, each of which can still say where it was written.

    class Schedule(Section):
        dag = setting.text("")
        retries = setting.number(2)

`schedule.retries` is an `int`, and `schedule.at(Schedule.retries)` is its place. A setting is read
from the map each time that it is used, and trusts the JSON Schema to have checked its type.
"""

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, overload

from napkin_core.common.yaml.document import Map
from napkin_core.diagnostics import Place

_Value = TypeVar("_Value")
_Section = TypeVar("_Section", bound="Section")


class Setting(Generic[_Value]):
    """One key of a map, as an attribute. The key is the attribute's name unless `named` sets it."""

    def __init__(self, read: Callable[[Map, str], _Value], *json_types: str) -> None:
        self._read = read
        self.schema: dict[str, Any] = {"type": list(json_types)} if json_types else {}
        """For a setting that a plugin adds, and that the spec's JSON Schema therefore lacks."""
        self.key = ""

    def named(self, key: str) -> Self:
        self.key = key
        return self

    def __set_name__(self, owner: type, name: str) -> None:
        self.key = self.key or name

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: "HasSettings", owner: type) -> _Value: ...
    def __get__(self, instance: "HasSettings | None", owner: type) -> "Self | _Value":
        return self if instance is None else self._read(instance.settings, self.key)


class HasSettings:
    """An object whose `Setting` attributes are read from the map in its `settings`."""

    settings: Map

    def has(self, setting: Setting[Any]) -> bool:
        """Says whether the key is written, even with no value."""
        return setting.key in self.settings

    def given(self, setting: Setting[_Value]) -> _Value | None:
        """A setting's value if the key is written, and None in place of its default."""
        return setting.__get__(self, type(self)) if self.has(setting) else None

    def at(self, setting: Setting[Any]) -> Place:
        """The place of a setting's value, or of the whole map if the key is absent."""
        return self.settings.at(setting.key)

    def key_at(self, setting: Setting[Any]) -> Place:
        """The place of a setting's key, or of the whole map if the key is absent."""
        return self.settings.key_at(setting.key)

    def each(
        self, setting: Setting[tuple[str, ...]] | Setting[str] | Setting[str | None]
    ) -> list[tuple[str, Place]]:
        """Each text of a setting, with its place."""
        return self.settings.each(setting.key)


class Section(HasSettings):
    """A map within a spec, such as a table's `schedule`. It is false when the map is empty."""

    def __init__(self, settings: Map, place: Place | None = None) -> None:
        self.settings = settings
        self.place = place or settings.place
        """The place of its name, if it has one, or else of the map."""

    def __bool__(self) -> bool:
        return bool(self.settings)


@overload
def text() -> Setting[str | None]: ...
@overload
def text(default: str) -> Setting[str]: ...
def text(default: str | None = None) -> Setting[Any]:
    return Setting(lambda settings, key: settings.get(key, default), "string")


@overload
def number() -> Setting[int | None]: ...
@overload
def number(default: int) -> Setting[int]: ...
def number(default: int | None = None) -> Setting[Any]:
    # To JSON Schema, 2.0 is a whole number too.
    return Setting(lambda given, key: int(given[key]) if key in given else default, "integer")


def flag(default: bool = False) -> Setting[bool]:
    return Setting(lambda settings, key: bool(settings.get(key, default)), "boolean")


def texts() -> Setting[tuple[str, ...]]:
    """A list of texts, where one text alone counts as a list."""
    return Setting(Map.texts, "array", "string", "null")


def mapping() -> Setting[Map]:
    """A map whose keys the user chooses, such as `vars`."""
    return Setting(Map.map, "object", "null")


def items() -> Setting[list[tuple[Any, Place]]]:
    """A list whose items have several forms, such as hooks. Each comes with its place."""
    return Setting(Map.each, "array", "null")


def section(kind: type[_Section]) -> Setting[_Section]:
    return Setting(lambda settings, key: kind(settings.map(key)))


def sections(kind: type[_Section]) -> Setting[list[_Section]]:
    """A list of maps of one kind."""
    return Setting(lambda settings, key: [kind(item, at) for item, at in settings.each(key)])


def named_sections(kind: type[_Section]) -> Setting[dict[str, _Section]]:
    """A map from names that the user chooses to maps of one kind."""

    def read(settings: Map, key: str) -> dict[str, _Section]:
        named = settings.map(key)
        return {name: kind(named.map(name), named.key_at(name)) for name in named}

    return Setting(read)
