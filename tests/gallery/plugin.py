"""A user's parts in one file, with their own metrics, units, figures and findings."""

import numpy as np
import torch

from lesion import Analysis, Exhibit, Intervention, Measure, Memory, MemoryLayer, Metric, Timing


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


class Slip(Analysis):
    """Yields what `code` says, as an author might by mistake."""

    code: str
    metrics = (Metric("m"), Metric.rate("r"))

    def measure(self, lab):
        def seen(at, site="state"):
            return lab.test.read(site, [Timing(at=at)])[0].flat.sum(axis=1)

        yield from eval(self.code, {"seen": seen, **globals()})


class Loss(Analysis):
    metrics = Metric("loss", unit="%")

    def measure(self, lab):
        for step in np.arange(2):
            yield Measure.mean({"step": step}, "loss", [-0.2 - 0.1 * step] * 2)
        yield Exhibit({"steps": np.arange(2)})

    def draw_figure(self, plot):
        (panel,) = plot.panels(1, 1, 2)[1]
        plot.sweep(panel, "loss")
        return panel

    def state_findings(self, result):
        return f"Its steps are {result.exhibits['it']['0']['steps']}."


class Wipe(Intervention):
    """It edits in place, and returns nothing."""

    metrics = (Metric("steps", "steps taken", plotted=True),)

    def edit(self, trial):
        trial.metrics["steps"] = lambda fork: np.full(len(fork.seeds), 4.25)
        return lambda values, episodes, step: values.fill(0)


class Sums(MemoryLayer):
    def initial(self, batch):
        return (torch.zeros(batch, self.size),)

    def step(self, features, state, hooks):
        return state[0] + features, (state[0] + features,)

    def forward(self, features, actions):
        return features.cumsum(0)  # over episodes, where time was meant


class Torn(Memory):
    def build(self, width, actions):
        return Sums(width)
