"""Learning curves, with each run's selected checkpoint marked."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from lesion.report.figures.style import Drawn, Look, looks, panels, scale_rate
from lesion.report.results import Results


def draw(results: Results) -> Iterator[Drawn]:
    trained = {a: runs for a, runs in results.locks.items() if next(iter(runs.values()))["rule"]}
    if not trained:
        return
    metric, style = results.headline, looks(results.agents)
    figure, axes = panels(len(trained), 3 if len(trained) in (5, 6) else 4, 1.6, sharey=True)
    for panel, (agent, runs) in zip(axes, trained.items(), strict=True):
        for seed, lock in runs.items():
            curve = pd.read_csv(results.files[f"{agent}/{seed}/run"] / "curve.csv")
            _draw_run(panel, curve, lock, metric, style[agent])
        panel.set(title=agent, xlabel="training steps")
        panel.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(4))
        if metric == "success":
            scale_rate(panel)
    axes[0].set_ylabel(metric)
    yield Drawn("learning", "learning", figure, {"metric": metric})


def _draw_run(
    panel: Axes, curve: pd.DataFrame, lock: dict[str, Any], metric: str, look: Look
) -> None:
    if metric in curve:
        panel.plot(curve["steps"], curve[metric], color=look.colour, lw=0.5, alpha=0.3)
    validation = pd.DataFrame(lock["validation"]).fillna({metric: 0})
    panel.plot(validation["steps"], validation[metric], color=look.colour)
    selected = lock["selected"]
    panel.plot(
        selected["steps"], selected[metric] or 0, "*", ms=8, mfc="white", mec="black", mew=0.7
    )
    if lock["failure"]:
        panel.plot(lock["steps"], validation[metric].iloc[-1], "x", color="black", ms=7)
