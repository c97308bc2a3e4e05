"""A study file on disk: its presets, and its mistakes traced to their lines.

A preset is a named set of overrides. `smoke` only checks that all runs, `quick` is the study as
written, and `full` and `paper` are the final ones.
"""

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
_FINAL_RUNS = 6  # the fewest runs of an agent under a final preset, by default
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
        """Returns the study under a preset, and raises for an unknown one."""
        if preset not in self.presets:
            line = self.document.line(("presets",))
            raise FileError(self.path, line, unknown("preset", preset, self.presets))
        return self.presets[preset]

    @contextmanager
    def locating(self, preset: str | None = None) -> Iterator[None]:
        """Turns a SettingError raised inside into a message with file and line."""
        try:
            yield
        except SettingError as error:
            raise FileError(self.path, *self.locate(error, preset)) from None

    def locate(self, error: SettingError, preset: str | None) -> tuple[int, str]:
        """Returns the line to blame for an error, and its message with the key in front."""
        keys, cause = error.keys, error.cause
        if grid_keys := self._in_grid(keys, preset):
            keys = grid_keys
            if cause.startswith("unknown key") and keys[-1] in Training.model_fields:
                cause = f"write this as training.{keys[-1]}."
        if preset:
            # The preset is to blame if it spells out at least as much of the path as the study.
            prefix = ("presets", preset)
            depth = len(self.document.written((*prefix, *keys))) - len(prefix)
            if depth > 0 and depth >= len(self.document.written(keys)):
                keys = (*prefix, *keys)
        names = tuple(key for key in keys if isinstance(key, str))
        message = f"{dotted(names)}: {cause}" if names else cause
        return self.document.line(keys), message

    def _in_grid(self, keys: Keys, preset: str | None) -> Keys | None:
        """Returns where an agent's sweep or tune gives the setting at `keys`, if one does."""
        if len(keys) <= 2 or keys[0] != "agents":
            return None
        grids = (*keys[:2], "sweep"), (*keys[:2], "tune")
        setting = f"{dotted(keys[2:])}."
        for written_keys in self.document.lines:
            path = written_keys[2:] if written_keys[:2] == ("presets", preset) else written_keys
            if path[:3] in grids and path[-1] == 0:  # the first of a setting's values
                listed = f"{dotted(path[3:-1])}."
                if setting.startswith(listed) or listed.startswith(setting):
                    return path[:-1]
        return None


def apply_preset(data: dict[str, Any], base: Study, preset: str) -> Study:
    """Returns the study under `preset`: the standard meaning of that name applies first, and then
    the file's overrides. `data` is the file's content, and `base` is that as a Study."""
    override = dict(base.presets.get(preset, {}))
    if "presets" in override:
        raise SettingError(("presets",), "a preset cannot hold presets.")
    if preset in _FINAL_OFFSET and override.get("seeds") is not None:
        with blame("seeds"):
            override["seeds"] = _final_seeds(override["seeds"], preset)
    return Study.parse(merge(merge(data, _standard(base, preset)), override))


def merge(data: dict[str, Any], override: dict[str, Any]) -> dict[str, Any]:
    """Returns `data` with an override on top. Mappings merge key by key, null removes a key, and
    anything else replaces."""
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
    """Returns the overrides that a standard preset's name stands for."""
    if preset == "smoke":
        return _smoke(base)
    if preset not in _FINAL_OFFSET:
        return {}
    size = base.splits.test[1] - base.splits.test[0]
    first_free = max(stop for _, (_, stop) in base.splits)
    for _ in range(_FINAL_OFFSET[preset]):  # `paper` skips the test range of `full`
        start = (first_free // _EPISODE_STRIDE + 1) * _EPISODE_STRIDE
        first_free = start + size
    override = {
        "seeds": _final_seeds(max(_FINAL_RUNS, len(base.seeds)), preset),
        "splits": {"test": [start, start + size]},
    }
    if preset == "paper" and "device" not in base.model_fields_set:
        override["device"] = "auto"
    return override


def _smoke(base: Study) -> dict[str, Any]:
    """Returns overrides that cut all training and testing short, wherever the study sets them."""
    variants = {}
    for name, variant in base.variants.items():
        shortened = _shortened(base.training_under(name))
        training = {key: value for key, value in shortened.items() if key in variant.training}
        if training:
            variants[name] = {"training": training}
    return {
        "seeds": base.seeds[:2],
        "training": _shortened(base.training),
        "variants": variants,
        "agents": {
            name: {"training": {"steps": _SMOKE_STEPS}}
            for name, agent in base.agents.items()
            if "steps" in agent.training
        },
        "splits": {
            name: [start, min(stop, start + _SMOKE_EPISODES)]
            for name, (start, stop) in base.splits
            if name != "train"
        },
    }


def _shortened(training: Training) -> dict[str, Any]:
    """Returns overrides for a brief training. Every stage stays, with an even share of the
    steps."""
    short = {"steps": _SMOKE_STEPS, "episodes": 32, "checkpoints": 2}
    stages = [
        stage.model_dump(exclude={"steps", "episodes"}, exclude_defaults=True)
        for stage in training.curriculum
    ]
    return {**short, "curriculum": stages} if stages else short


def _final_seeds(seeds: Any, preset: str) -> Any:
    """Turns a count of runs into training seeds that start at the final preset's own offset."""
    try:
        return seed_list(seeds, first=_SEED_STRIDE * _FINAL_OFFSET[preset])
    except ValueError as error:
        raise SettingError((), str(error)) from None
