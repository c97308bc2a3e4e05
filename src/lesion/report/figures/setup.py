"""The figures that open a chapter: the task, and the learning curves."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator
from PIL import Image

from lesion.results.indexes import FigureEntry, numbered
from lesion.results.study import Results
from lesion.results.style import GUIDE, Drawn, Look, looks, panels, scale_rate
from lesion.training.selection import Lock

_PANELS_PER_FIGURE, _TITLE_CHARACTERS = 16, 20


def draw_task(results: Results) -> Iterator[Drawn]:
    """Yields the audit's pictures of one episode, if the task renders."""
    pictures = results.audit.pictures
    if not pictures:
        return
    frames = [np.array(Image.open(results.files["audit"] / picture.file)) for picture in pictures]
    height = min(2.0, 2.1 * frames[0].shape[0] / frames[0].shape[1])
    figure, axes = panels(len(pictures), 3, height)
    for panel, picture, frame in zip(axes, pictures, frames, strict=True):
        panel.imshow(frame, interpolation="none")
        title = f"step {picture.step}"
        panel.set_title(f"{title}: the decision" if picture.decision else title)
        panel.set_axis_off()
    yield figure, FigureEntry(name="task", kind="task")


def draw_learning(results: Results) -> Iterator[Drawn]:
    """Yields figures with a panel for each agent that has checkpoints, and a curve for each run."""
    trained = [a for a, runs in results.locks.items() if all(run.by_step for run in runs.values())]
    for index, start in enumerate(range(0, len(trained), _PANELS_PER_FIGURE)):
        agents = trained[start : start + _PANELS_PER_FIGURE]
        yield _learning(results, agents, numbered("learning", index))


def _learning(results: Results, trained: list[str], name: str) -> Drawn:
    """Draws the agents' learning curves, and returns the figure with its entry for the index.
    Dotted lines end the stages of a curriculum."""
    metric, styles = results.headline, looks(results.agents)
    figure, axes = panels(len(trained), 3 if len(trained) in (5, 6) else 4, 1.6, sharey=True)
    staged = False
    for panel, agent in zip(axes, trained, strict=True):
        for seed, lock in results.locks[agent].items():
            curve = pd.DataFrame()
            if lock.is_ours:
                curve = pd.read_csv(results.files[f"{agent}/{seed}/run"] / "curve.csv")
            _draw_run(panel, curve, lock, metric, styles[agent])
        if "stage" in curve:
            staged = True
            for end in curve.groupby("stage")["steps"].max().iloc[:-1]:
                panel.axvline(end, color=GUIDE, ls=":", lw=0.6)
        title = agent.replace(".", "\n") if len(agent) > _TITLE_CHARACTERS else agent
        panel.set(title=title, xlabel="training steps")
        panel.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(4))
        if results.metric(metric).is_rate:
            scale_rate(panel)
    axes[0].set_ylabel(metric)
    return figure, FigureEntry(
        name=name, kind="learning", metrics=[metric], agents=trained, staged=staged
    )


def _draw_run(panel: Axes, curve: pd.DataFrame, lock: Lock, metric: str, look: Look) -> None:
    """Draws training faintly and validation solid. A star marks the selected checkpoint, and a
    cross the step at which the run diverged."""
    if metric in curve:
        panel.plot(curve["steps"], curve[metric], color=look.colour, lw=0.5, alpha=0.3)
    scores = {steps: scored.by_name()[metric] or 0 for steps, scored in lock.by_step.items()}
    panel.plot(list(scores), list(scores.values()), color=look.colour)
    assert lock.selected
    selected = lock.selected.steps, lock.selected.by_name()[metric] or 0
    panel.plot(*selected, "*", ms=8, mfc="white", mec="black", mew=0.7)
    if lock.failure:
        panel.plot(lock.steps, scores[max(scores)], "x", color="black", ms=7)
