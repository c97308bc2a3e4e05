"""A user's analysis in one file, with its own metrics, unit, figure and finding."""

import numpy as np

from lesion import Analysis, Intervention, Measure, Metric, Timing


class Charge(Analysis):
    steps: list[int] = [0, 1, 2]

    metrics = (Metric("charge", "stored charge", "mV", bounds=(0, np.inf)), "flips")

    def levels(self):
        return [{"step": step} for step in self.steps]

    def measure(self, lab):
        for level in self.levels():
            (state,) = lab.test.read(self.site, [Timing(at=level["step"])])
            yield Measure.mean(level, "charge", 7.5 * state.flat.sum(axis=1))
            yield Measure.mean(level, "flips", np.full(2, 3.2))

    def summary_label(self, level):
        return "at the end" if level["step"] == self.steps[-1] else None

    def state_findings(self, result):
        yield f"In `{result.name}` the charge peaks at {result.estimates('charge').estimate.max()}."

    def draw_figure(self, plot):
        figure, (panel,) = plot.panels(1, 1, 2)
        plot.sweep(panel, "charge")
        panel.set_title("A panel of my own")
        return figure

    def figure_caption(self):
        return "The charge that the state holds."


class Idle(Intervention):
    """Its metrics are named like columns of episodes.parquet."""

    metrics = ("length", "answered")

    def edit(self, trial):
        for name in self.metrics:
            trial.metrics[name] = lambda fork: np.full(len(fork.seeds), 3.2)
        return lambda values, episodes, step: None
