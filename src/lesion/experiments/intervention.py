"""How an intervention is written."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from lesion import chance
from lesion.agents.hooks import Hook, HookFn
from lesion.errors import LesionError, SettingError
from lesion.experiments.abilities import Method
from lesion.experiments.lab import Lab
from lesion.experiments.timing import Timing
from lesion.experiments.units import UNITS, parse_units
from lesion.rollout.trace import NEVER, Trace
from lesion.study.conditions import Condition, Level
from lesion.study.fields import blame
from lesion.study.registry import Registry

Watcher = Callable[[str, np.ndarray, np.ndarray, int], None]
"""(site, values, episodes, step)"""


@dataclass
class Trial:
    """One level of one condition, for one run."""

    lab: Lab
    condition: str
    timing: Timing
    units: np.ndarray | None = None
    """The only ones that the edit reaches, if the condition names any."""
    watcher: Watcher | None = None
    """The replay's, which is shown what each edit leaves."""
    first: np.ndarray = field(init=False)
    """The step of each test episode's first edit; NEVER leaves the pair out."""
    changed: np.ndarray = field(init=False)
    """Once the fork is played: the episodes in which the edit changed any value."""
    reached: np.ndarray = field(init=False)
    """Likewise, those in which a hook was called at all."""
    metrics: dict[str, Callable[[Trace], np.ndarray]] = field(default_factory=dict)
    """The intervention's own metrics, each a value per episode of the fork."""
    ring: tuple[str, np.ndarray] | None = None
    """For the replay: what a ring marks, and where [episode, (down, across)] on the task's
    picture, from 0 to 1."""
    objections: list[Callable[[], str | None]] = field(default_factory=list)
    """Each may say, once the fork is played, why it shows nothing."""

    def __post_init__(self) -> None:
        self.first = self.timing.first(self.lab.test.control).copy()
        self.changed, self.reached = np.zeros((2, len(self.first)), bool)

    def noting_changes(self, hook: Hook) -> Hook:
        """The hook, which now marks `changed`. An edit in place needs no `return`."""

        def hook_fn(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            self.reached[episodes] = True
            before = None if self.changed[episodes].all() else values.copy()
            if (after := hook.fn(values, episodes, step)) is not None:
                try:
                    values[...] = after  # as the site will hold it
                except ValueError as error:
                    cause = f"the edit of {self.condition} does not fit its site: {error}."
                    raise LesionError(cause) from None
            if before is not None:
                self.changed[episodes] |= (values != before).reshape(len(values), -1).any(axis=1)
            if self.watcher:
                self.watcher(hook.site, values, episodes, step)
            return values

        return replace(hook, fn=hook_fn)

    def keep_only(self, usable: np.ndarray) -> None:
        """Leaves out the episodes where `usable` [episode] is false."""
        self.first[~usable] = NEVER

    def keys(self, values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
        """A key for `lesion.chance` per element of `values`.

        The levels of a sweep share their keys, so they differ by the swept value alone.
        """
        seeds = self.lab.test.schedule.seeds[episodes]
        rows = chance.bits(self.lab.run, self.condition, seeds, step)
        return chance.bits(rows[:, None], np.arange(values[0].size)).reshape(values.shape)

    def random_like(self, move: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
        """For each row, a vector of the same norm in a random direction."""
        noise = np.zeros(move.shape, np.float32)
        for row, seed in zip(noise, self.lab.test.schedule.seeds[episodes].tolist(), strict=True):
            draws = chance.generator(self.lab.run, self.condition, seed, step)
            draws.standard_normal(out=row, dtype=np.float32)
        wanted, found = (np.linalg.norm(one.reshape(len(one), -1), axis=1) for one in (move, noise))
        return (noise.T * (wanted / found)).T


class Intervention(Method):
    """An edit of one site, in a fork of each test episode. A subclass declares its options as
    fields and implements `edit`, which adds any of its `metrics` to `trial.metrics`."""

    methods_phrase: ClassVar[str | None] = None
    """Completes "We intervened by …" in the methods paragraph. Another site's name replaces
    the words "the state" in it."""
    plain_label: ClassVar[str] = ""
    """What the report calls it, to follow "With …"; `{site}` stands for its site. By default the
    condition's name."""
    invents_values: ClassVar[bool] = True
    """Whether it may put in values that no episode has, on which a sound agent can fail."""

    @abstractmethod
    def edit(self, trial: Trial) -> HookFn:
        """Prepare, and return the function (values, episodes, step) → edited values."""

    def hooks(self, trial: Trial) -> list[Hook]:
        """Those of the fork. By default one, which applies `edit` at `site` on the timing."""
        if not callable(edit := self.edit(trial)):
            name = type(self).__name__
            raise LesionError(f"{name}.edit must return a function of (values, episodes, step).")
        return [Hook(self.site, trial.timing.firing(trial.first), edit)]

    def check_timing(self, timing: Timing) -> None:
        """Raise a SettingError for a timing that makes no sense here."""


INTERVENTIONS = Registry[Intervention]("intervention", "do", Intervention)


def units_of(condition: Condition, level: Level) -> np.ndarray | None:
    """Those that a level confines its edit to. A part's own option of that name is its own."""
    if UNITS not in level.edit:
        return None
    with blame("do"):
        if UNITS in INTERVENTIONS.find(str(condition.do)).model_fields:
            return None
    with blame(UNITS):
        return parse_units(level.edit[UNITS])


def intervention_of(condition: Condition, level: Level) -> tuple[Intervention, Timing]:
    """The edit and its timing, at one level of a condition."""
    options = level.options
    if units_of(condition, level) is not None:
        options = {key: value for key, value in options.items() if key != UNITS}
        condition = Condition.parse(condition.model_dump(exclude={UNITS}))
    intervention = INTERVENTIONS.of(condition, options)
    timing = Timing(level.edit.get("at"), level.edit.get("every"), condition.during)
    if timing == Timing():
        raise SettingError((), "say when to edit: at, every or during is missing.")
    intervention.check_timing(timing)
    return intervention, timing
