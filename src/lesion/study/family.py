"""Finds memories, encoders, interventions and analyses, importing only the one asked for."""

import pkgutil
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from lesion.errors import LesionError, unknown
from lesion.parts import import_module, import_object
from lesion.study.fields import PartSettings, Settings, blame

Part = TypeVar("Part", bound=Settings)


@dataclass(frozen=True)
class Family(Generic[Part]):
    kind: str
    key: str
    """The key of an entry that names the part."""
    package: str
    """It holds a module for each built-in part, which names its class in `__all__`."""
    base: Any

    def names(self) -> list[str]:
        modules = pkgutil.iter_modules(import_module(self.package).__path__)
        return sorted(module.name.replace("_", "-") for module in modules)

    def find(self, name: str) -> type[Part]:
        """The class of a built-in part, or the one that `module:Class` names."""
        if ":" not in name:
            if name not in self.names():
                raise LesionError(unknown(self.kind, name, self.names()))
            module = import_module(f"{self.package}.{name.replace('-', '_')}")
            name = f"{module.__name__}:{module.__all__[0]}"
        part = import_object(name)
        if not (isinstance(part, type) and issubclass(part, self.base)):
            base = f"{self.base.__module__}.{self.base.__name__}"
            raise LesionError(f"'{name}' is not a subclass of {base}.")
        return part

    def of(self, entry: PartSettings, options: dict[str, Any] | None = None) -> Part:
        """The part that an entry names, with the entry's further keys or `options` as its own."""
        with blame(self.key):
            part = self.find(str(getattr(entry, self.key)))
        written = entry.part_options(part)
        return part.parse(written if options is None else options)
