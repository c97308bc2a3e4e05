"""Finds a part, such as a memory or an analysis, by its name, and imports only that one."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from lesion.builtin import PARTS
from lesion.errors import LesionError, unknown
from lesion.parts import import_object
from lesion.study.fields import Options, PartSettings, Settings, blame
from lesion.study.secrets import resolve

Part = TypeVar("Part", bound=Settings)


@dataclass(frozen=True)
class Registry(Generic[Part]):
    """The parts of one kind: the built-in ones by their names, and any other as `module:Class`."""

    kind: str
    key: str
    """The key of an entry that names the part."""
    base: Any
    """The class from which each part of this kind derives."""

    def names(self) -> list[str]:
        return list(PARTS[self.kind])

    def find(self, name: str) -> type[Part]:
        """Returns the class of a built-in part, or the one that `module:Class` names."""
        if ":" not in name:
            if name not in self.names():
                raise LesionError(unknown(self.kind, name, self.names()))
            name = PARTS[self.kind][name]
        part = import_object(name)
        if not (isinstance(part, type) and issubclass(part, self.base)):
            raise LesionError(f"'{name}' is not a subclass of lesion.{self.base.__name__}.")
        if lacking := sorted(getattr(part, "__abstractmethods__", ())):
            raise LesionError(f"'{name}' has no method {lacking[0]}(), which it needs.")
        return part

    def of(self, entry: PartSettings, options: Options | None = None) -> Part:
        """Builds the part that an entry names. Its options are `options`, or else the entry's
        further keys."""
        with blame(self.key):
            part = self.find(str(getattr(entry, self.key)))
        written = entry.part_options(part)
        return part.parse(resolve(written if options is None else dict(options)))

    def stored_options(self, entry: PartSettings) -> dict[str, Any]:
        """Returns all options of the entry's part, with defaults, as receipts and checkpoints hold
        them. A reference to a secret stays a reference."""
        written = (entry.model_extra or {}).items()
        references = {key: value for key, value in written if resolve(value) != value}
        return self.of(entry).model_dump() | references
