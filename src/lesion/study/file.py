"""A study file on disk: its presets, and its mistakes traced to their lines."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lesion.errors import Keys, SettingError, dotted, unknown
from lesion.study.document import FileError, read_document
from lesion.study.fields import blame
from lesion.study.model import STANDARD_PRESETS, Study, seed_list
from lesion.study.secrets import hide_in_study
from lesion.study.training import Training

_SMOKE_STEPS = 2000
_SMOKE_EPISODES = 40
_FINAL_RUNS = 6
# Final presets keep away from the training seeds and test episodes seen in development.
_FINAL_OFFSET = {"full": 1, "paper": 2}
_SEED_STRIDE = 1000
_EPISODE_STRIDE = 100_000


class StudyFile:
    """Reads a study, and validates it under each of its `presets`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.stem
        self.document = read_document(path)
        self.document.data = hide_in_study(self.document.data)
        with self.locating():
            base = Study.parse(self.document.data)
        self.presets: dict[str, Study] = {}
        for preset in dict.fromkeys([*STANDARD_PRESETS, *base.presets]):
            with self.locating(preset):
                self.presets[preset] = apply_preset(self.document.data, base, preset)

    @property
    def import_path(self) -> list[str]:
        """The folders whose modules the study may name."""
        return list(dict.fromkeys([str(self.path.parent), "."]))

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
        keys, cause = error.keys, error.cause
        if grid := self._in_grid(keys, preset):
            misplaced = cause.startswith("unknown key") and grid[-1] in Training.model_fields
            keys, cause = grid, f"write this as training.{grid[-1]}." if misplaced else cause
        if preset:
            prefix = ("presets", preset)
            depth = len(self.document.written((*prefix, *keys))) - len(prefix)
            if depth > 0 and depth >= len(self.document.written(keys)):
                keys = (*prefix, *keys)
        shown = tuple(k for k in keys if isinstance(k, str))
        return self.document.line(keys), f"{dotted(shown)}: {cause}" if shown else cause

    def _in_grid(self, keys: Keys, preset: str | None) -> Keys | None:
        """Where an agent's sweep or tune gives the setting at `keys`, if one does."""
        agent, setting = keys[:2], f"{dotted(keys[2:])}."
        for line in self.document.lines if len(keys) > 2 and keys[0] == "agents" else ():
            own = line[2:] if line[:2] == ("presets", preset) else line
            if own[:2] == agent and own[2:3] in (("sweep",), ("tune",)) and own[-1] == 0:
                written = f"{dotted(own[3:-1])}."
                if setting.startswith(written) or written.startswith(setting):
                    return own[:-1]
        return None


def apply_preset(data: dict[str, Any], base: Study, preset: str) -> Study:
    """The study under `preset`: the standard meaning of that name, then the file's overrides."""
    override = dict(base.presets.get(preset, {}))
    if "presets" in override:
        raise SettingError(("presets",), "a preset cannot hold presets.")
    if preset in _FINAL_OFFSET and override.get("seeds") is not None:
        with blame("seeds"):
            override["seeds"] = _final_seeds(override["seeds"], preset)
    return Study.parse(merge(merge(data, _standard(base, preset)), override))


def merge(data: dict[str, Any], override: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key, anything else replaces, and null removes."""
    merged = dict(data)
    for key, value in override.items():
        if value is None and key in merged:
            del merged[key]
        elif isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = merge(merged[key], value)
        else:
            merged[key] = value
    return merged


def _standard(base: Study, preset: str) -> dict[str, Any]:
    if preset == "smoke":
        return _smoke(base)
    if preset not in _FINAL_OFFSET:
        return {}
    size = base.splits.test[1] - base.splits.test[0]
    start = max(stop for _, (_, stop) in base.splits)
    for _ in range(_FINAL_OFFSET[preset]):
        first = (start // _EPISODE_STRIDE + 1) * _EPISODE_STRIDE
        start = first + size
    seeds = _final_seeds(max(_FINAL_RUNS, len(base.seeds)), preset)
    final = {"seeds": seeds, "splits": {"test": [first, first + size]}}
    chosen = preset != "paper" or "device" in base.model_fields_set
    return final if chosen else {**final, "device": "auto"}


def _smoke(base: Study) -> dict[str, Any]:
    short = {"steps": _SMOKE_STEPS}
    variants = {
        name: {
            key: value
            for key, value in _shortened(base.training_under(name)).items()
            if key in one.training
        }
        for name, one in base.variants.items()
    }
    return {
        "seeds": base.seeds[:2],
        "training": _shortened(base.training),
        "variants": {name: {"training": own} for name, own in variants.items() if own},
        "agents": {n: {"training": short} for n, a in base.agents.items() if "steps" in a.training},
        "splits": {
            name: [start, min(stop, start + _SMOKE_EPISODES)]
            for name, (start, stop) in base.splits
            if name != "train"
        },
    }


def _shortened(training: Training) -> dict[str, Any]:
    """Every stage stays, with an even share of the steps."""
    short = {"steps": _SMOKE_STEPS, "episodes": 32, "checkpoints": 2}
    stages = [
        stage.model_dump(exclude={"steps", "episodes"}, exclude_defaults=True)
        for stage in training.curriculum
    ]
    return {**short, "curriculum": stages} if stages else short


def _final_seeds(seeds: Any, preset: str) -> Any:
    try:
        return seed_list(seeds, first=_SEED_STRIDE * _FINAL_OFFSET[preset])
    except ValueError as error:
        raise SettingError((), str(error)) from None
