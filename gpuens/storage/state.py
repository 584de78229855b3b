"""From a public object to a state of plain arrays and values, and back."""

from collections.abc import Callable
from dataclasses import fields
from importlib import import_module
from typing import Any, TypeVar

from gpuens import backend
from gpuens.storage.upgrades import FORMAT, PART, NewerFormatError, upgrade

_Class = TypeVar("_Class", bound=type)
_PART_NAMES: dict[type, str] = {}
# Users get these from `load` and never make one, so they are not among the names of `gpuens`.
_HOMES = {"TableModel": "gpuens.cli.model"}


def stored_as(name: str) -> Callable[[_Class], _Class]:
    """Let a dataclass or named tuple be part of a state, as its fields under a lasting name.

    A field that is added later needs a default, which older states then get.
    """

    def add(part: _Class) -> _Class:
        _PART_NAMES[part] = name
        return part

    return add


class Stored:
    """A public class, whose state is its attributes.

    An attribute that is added later needs a default on the class, or a step in `upgrade`.
    """

    def _attributes(self) -> dict[str, Any]:
        """What is stored."""
        return vars(self)

    def __getstate__(self) -> dict[str, Any]:
        attributes = {name: _plain(value) for name, value in self._attributes().items()}
        return {"format": FORMAT, "attributes": attributes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes = upgrade(public_class(self).__name__, state)
        vars(self).update({name: _rebuilt(value) for name, value in attributes.items()})

    def __reduce__(self) -> tuple[Any, ...]:
        kind = type(self).__name__ if type(self) is public_class(self) else type(self)
        return blank, (kind,), self.__getstate__()


def public_class(value: Stored) -> type:
    """The value's own class, or the one of ours that a user's subclass derives from."""
    return next(kind for kind in type(value).__mro__ if kind.__module__.startswith("gpuens."))


def blank(kind: str | type) -> Any:
    """An object that awaits its state. ``kind`` is a name in ``gpuens``, or a user's subclass."""
    found: Any = kind
    if isinstance(kind, str):
        found = getattr(import_module(_HOMES.get(kind, "gpuens")), kind, None)
    if not (isinstance(found, type) and issubclass(found, Stored)):
        raise NewerFormatError(f"This release of gpuens has no class {kind!r}. Upgrade gpuens.")
    return object.__new__(found)


# Pickles name this function and nothing else of ours, so it has a path that outlasts this file's.
blank.__module__ = "gpuens.storage"


def _plain(value: Any) -> Any:
    if type(value) in _PART_NAMES:
        names = getattr(value, "_fields", None) or [each.name for each in fields(value)]
        own = {name: _plain(getattr(value, name)) for name in names}
        return {PART: _PART_NAMES[type(value)], **own}
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    return backend.to_host(value) if backend.is_on_device(value) else value


def _rebuilt(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_rebuilt, value))
    if type(value) is not dict or PART not in value:
        return value
    for part, name in _PART_NAMES.items():
        if name == value[PART]:
            return part(**{key: _rebuilt(item) for key, item in value.items() if key != PART})
    raise NewerFormatError(f"This release of gpuens has no part {value[PART]!r}. Upgrade gpuens.")
