"""A study file on disk: its presets, and its mistakes traced to their lines."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lesion.errors import SettingError, dotted, unknown
from lesion.study.document import FileError, read_document
from lesion.study.model import Study
from lesion.study.presets import STANDARD, apply_preset


class StudyFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.stem
        self.document = read_document(path)
        with self.locating():
            base = Study.parse(self.document.data)
        self.presets: dict[str, Study] = {}
        for preset in dict.fromkeys([*STANDARD, *base.presets]):
            with self.locating(preset):
                self.presets[preset] = apply_preset(self.document.data, base, preset)

    def study(self, preset: str) -> Study:
        if preset not in self.presets:
            line = self.document.line(("presets",))
            raise FileError(self.path, line, unknown("preset", preset, self.presets))
        return self.presets[preset]

    @contextmanager
    def locating(self, preset: str | None = None) -> Iterator[None]:
        """Turn a SettingError raised inside into a message with file and line."""
        try:
            yield
        except SettingError as error:
            raise FileError(self.path, *self.locate(error, preset)) from None

    def locate(self, error: SettingError, preset: str | None) -> tuple[int, str]:
        keys = error.keys
        if preset:
            prefix = ("presets", preset)
            depth = len(self.document.written((*prefix, *keys))) - len(prefix)
            if depth > 0 and depth >= len(self.document.written(keys)):
                keys = (*prefix, *keys)
        shown = tuple(k for k in keys if isinstance(k, str))
        return self.document.line(keys), f"{dotted(shown)}: {error.cause}" if shown else error.cause
