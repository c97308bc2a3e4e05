"""The base class of interventions, the `Trial` that each is given, and how one is made from a
study's condition."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from lesion import chance
from lesion.agents.hooks import TRANSITION, Hook, HookFn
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
"""Is called with (site, values, episodes, step) after each edit."""


@dataclass
class Trial:
    """One level of one condition, for one run."""

    lab: Lab
    condition: str
    timing: Timing
    units: np.ndarray | None = None
    """The only units that the edit reaches, if the condition names any."""
    watcher: Watcher | None = None
    """Set by the replay, to be shown what each edit leaves."""
    unvaried: Lab | None = None
    """The lab without the condition's `task` or `checkpoint`, if that is another one."""
    first: np.ndarray = field(init=False)
    """The step of each test episode's first edit; NEVER leaves the pair out."""
    changed: np.ndarray = field(init=False)
    """Once the fork is played: the episodes in which the edit changed any value."""
    reached: np.ndarray = field(init=False)
    """Once the fork is played: the episodes in which a hook was called at all."""
    metrics: dict[str, Callable[[Trace], np.ndarray]] = field(default_factory=dict)
    """The intervention's own metrics, each a value per episode of the fork."""
    ring: tuple[str, np.ndarray] | None = None
    """For the replay: what a ring marks, and where [episode, (down, across)] on the task's
    picture, from 0 to 1."""
    objections: list[Callable[[], str | None]] = field(default_factory=list)
    """Checks that run once the fork is played. One that returns a reason makes the level n/a."""

    def __post_init__(self) -> None:
        self.first = self.timing.first(self.lab.test.control).copy()
        self.changed, self.reached = np.zeros((2, len(self.first)), bool)

    def noting_changes(self, hook: Hook) -> Hook:
        """Wraps the hook so that it marks `changed`. An edit in place needs no `return`."""
        if hook.site == TRANSITION:  # it can only be read
            return hook

        def hook_fn(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            self.reached[episodes] = True
            before = None if self.changed[episodes].all() else values.copy()
            after = hook.fn(values, episodes, step)
            if after is not None:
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
        """Returns a key for `lesion.chance` for each element of `values`.

        The levels of a sweep share their keys, so they differ by the swept value alone.
        """
        seeds = self.lab.test.schedule.seeds[episodes]
        rows = chance.bits(self.lab.run, self.condition, seeds, step)
        return chance.bits(rows[:, None], np.arange(values[0].size)).reshape(values.shape)

    def random_like(self, move: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
        """For each row of `move`, returns a vector of the same norm in a random direction."""
        noise = np.zeros(move.shape, np.float32)
        for row, seed in zip(noise, self.lab.test.schedule.seeds[episodes].tolist(), strict=True):
            draws = chance.generator(self.lab.run, self.condition, seed, step)
            draws.standard_normal(out=row, dtype=np.float32)
        move_norms = np.linalg.norm(move.reshape(len(move), -1), axis=1)
        noise_norms = np.linalg.norm(noise.reshape(len(noise), -1), axis=1)
        return (noise.T * (move_norms / noise_norms)).T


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
    default_timing: ClassVar[Timing | None] = None
    """When it edits if the condition does not say."""

    @abstractmethod
    def edit(self, trial: Trial) -> HookFn:
        """Prepares, and returns the function (values, episodes, step) → edited values."""

    def hooks(self, trial: Trial) -> list[Hook]:
        """Returns the fork's hooks. By default one applies `edit` at `site`, on the timing."""
        edit = self.edit(trial)
        if not callable(edit):
            name = type(self).__name__
            raise LesionError(f"{name}.edit must return a function of (values, episodes, step).")
        return [Hook(self.site, trial.timing.firing(trial.first), edit)]

    def check_timing(self, timing: Timing) -> None:
        """Raises a SettingError for a timing that makes no sense here."""


INTERVENTIONS = Registry[Intervention]("intervention", "do", Intervention)


def units_of(condition: Condition, level: Level) -> np.ndarray | None:
    """Returns the units that a level confines its edit to. Returns None if it names none, or if
    the intervention has an option `units` of its own."""
    if UNITS not in level.edit:
        return None
    with blame("do"):
        if UNITS in INTERVENTIONS.find(str(condition.do)).model_fields:
            return None
    with blame(UNITS):
        return parse_units(level.edit[UNITS])


def intervention_of(condition: Condition, level: Level) -> tuple[Intervention, Timing]:
    """Returns the intervention and its timing, at one level of a condition."""
    options = level.options
    if units_of(condition, level) is not None:
        options = {key: value for key, value in options.items() if key != UNITS}
        condition = Condition.parse(condition.model_dump(exclude={UNITS}))
    intervention = INTERVENTIONS.of(condition, options)
    timing = Timing(level.edit.get("at"), level.edit.get("every"), condition.during)
    if timing == Timing():
        if intervention.default_timing is None:
            raise SettingError((), "say when to edit: at, every or during is missing.")
        timing = intervention.default_timing
    intervention.check_timing(timing)
    return intervention, timing
