"""A few frames of one episode, for the report's picture of the task."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lesion.experiments.bench import Bench
from lesion.experiments.replay.views import open_for_viewing, render
from lesion.rollout.trace import NEVER
from lesion.study.task import TaskSettings


def save_pictures(settings: TaskSettings, bench: Bench, folder: Path) -> list[dict[str, Any]]:
    """The start, middle and decision of a random policy's episode; none if nothing renders."""
    control = bench.control
    decided = control.decision != NEVER
    row = int(np.where(decided, control.decision, np.inf).argmin())
    last = int(control.decision[row] if decided[row] else control.length[row] - 1)
    env = open_for_viewing(settings)
    if env is None:
        return []
    cue = bench.schedule.cues[row]
    env.reset(seed=int(control.seeds[row]), options=None if cue is None else {"cue": cue})
    pictures = []
    for step in range(last + 1):
        if step in (0, last // 2, last):
            frame = render(env)
            if frame is None:
                return []
            Image.fromarray(frame).save(folder / f"step-{step}.png")
            decision = bool(decided[row]) and step == last
            pictures.append({"file": f"step-{step}.png", "step": step, "decision": decision})
        env.step(bench.player.task.actions.for_env(control.moves[row, step]))
    return pictures
