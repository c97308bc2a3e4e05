"""A run's control on disk, so that each experiment plays only its own episodes."""

from dataclasses import asdict, fields, replace
from pathlib import Path

import numpy as np

from lesion.errors import LesionError
from lesion.experiments.bench import Bench, Known
from lesion.experiments.lab import Lab, Manner
from lesion.provenance.files import data_hash, read_json, write_json
from lesion.rollout.trace import Trace

_METRIC = "metric:"
_SAMPLE_EPISODES, _SAMPLE_STEPS = 4, 32


def save_control(lab: Lab, folder: Path) -> None:
    test, control = lab.test, lab.test.control
    arrays = {one.name: getattr(control, one.name) for one in fields(Trace)}
    arrays |= {f"{_METRIC}{name}": values for name, values in control.metrics.items()}
    arrays |= {"labels": test.labels, "cue_hidden": test.cue_hidden}
    tables = {name: one for name, one in arrays.items() if isinstance(one, np.ndarray)}
    np.savez_compressed(folder / "control.npz", allow_pickle=False, **tables)
    notes = {
        "manner": asdict(lab.manner),
        "unrepeatable": test.unrepeatable,
        "sample": _sample(test),
        "other_cues": [str(control.cues[row]) for row in _outside_the_cues(control, test.labels)],
    }
    write_json(folder / "control.json", notes)


def read_manner(folder: Path) -> Manner:
    return Manner(**read_json(folder / "control.json")["manner"])


def restore_control(lab: Lab, folder: Path) -> None:
    """Stops if this process's task or agent is not the one that played the control."""
    notes = read_json(folder / "control.json")
    if not notes["unrepeatable"] and _sample(lab.test) != notes["sample"]:
        raise LesionError(
            "the task or the agent plays otherwise here than in the process that played the "
            "control. Seed whatever it draws when it is made, and name any file that it reads "
            "from outside the project under `inputs`."
        )
    with np.load(folder / "control.npz") as stored:
        arrays = dict(stored)
    cues = [lab.task.cues[label] if label >= 0 else None for label in arrays["labels"]]
    for row, cue in zip(np.flatnonzero(arrays["labels"] < 0), notes["other_cues"], strict=False):
        cues[row] = cue
    metrics = {k.removeprefix(_METRIC): v for k, v in arrays.items() if k.startswith(_METRIC)}
    columns = {one.name: arrays.get(one.name) for one in fields(Trace)}
    control = Trace(**columns | {"cues": cues, "metrics": metrics})  # type: ignore[arg-type]
    known = Known(notes["unrepeatable"], arrays.get("cue_hidden"))
    lab.test = replace(lab.test, played=control, known=known)


def _outside_the_cues(control: Trace, labels: np.ndarray) -> np.ndarray:
    """The rows with a cue too rare to be among the task's, if it has cues at all."""
    return (
        np.flatnonzero(labels < 0) if any(cue is not None for cue in control.cues) else labels[:0]
    )


def _sample(bench: Bench) -> str:
    few = bench.schedule.take(np.arange(min(_SAMPLE_EPISODES, len(bench.schedule))))
    steps = min(_SAMPLE_STEPS, bench.player.max_steps)
    trace = replace(bench.player, max_steps=steps).play(few)
    # A continuous action may round otherwise on another node, and then so does all that follows.
    kept = (
        (trace.views, trace.actions) if bench.player.task.actions.counts else (trace.views[:, 0],)
    )
    return data_hash([table.tolist() for table in kept])
