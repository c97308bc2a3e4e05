"""Tries candidate witnesses on validation episodes, beside the untouched agent.

This only picks. Whether a pick really does as well is judged later, on the test episodes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from lesion import chance
from lesion.agents.base import STATE, Agent, AgentFailed
from lesion.agents.hooks import Hook, HookFn
from lesion.experiments.audit.task import trivial_baseline
from lesion.experiments.lab import Lab
from lesion.methods.scales import range_unit
from lesion.results.records import Baseline
from lesion.rollout.runner import Schedule
from lesion.rollout.selector import NotFinite
from lesion.rollout.trace import NEVER, Trace
from lesion.study.witnesses import search_episodes
from lesion.tasks.base import NO_ANSWER

_TOLERANCE = 0.25  # of the margin. A pick that loses more would seldom be confirmed by the test
_LOOSE = 0.75  # the same, on a scale that can prove no harm
_FEWEST_TO_SCREEN, _SCREENED_SHARE = 48, 8
_MOST_STATE_NUMBERS = 10_000_000  # in the sample of states


class Attempt(NamedTuple):
    """How a candidate did."""

    loss: float
    """Its mean loss over the scales, by which candidates that fail are ranked."""
    passed: bool
    clearly_worse: bool


class Sample(NamedTuple):
    """Some `states` [row, unit]. With each comes the untouched agent's action at its next decision
    in that episode, or else NEVER. Without that label, the last step counts as the decision."""

    states: np.ndarray
    choices: np.ndarray


_Row = tuple[int, int, np.ndarray]  # an episode, a step, and the state that enters it


@dataclass(frozen=True)
class _Scale:
    """A score of each episode, and the `unit` in which a loss of it is measured."""

    score: Callable[[Trace], np.ndarray]
    unit: float = 1.0
    can_prove: bool = True
    """False if the unit may be so small that a loss on this scale alone means little."""
    is_range: bool = False


class Search:
    """One run's validation episodes, on which candidates are played. `margin` is the least loss
    that counts. The scales are those of the test, in `stats/harm.py`."""

    def __init__(self, lab: Lab, margin: float) -> None:
        self.runner, self.task, self._margin = lab.validation.runner, lab.task, margin
        length = float(lab.test.control.length.mean())  # in a `blind_lab`, of validation episodes
        self.episodes = lab.validation.first_episodes(search_episodes(length))
        rows = np.arange(len(self.episodes.schedule))
        # An eighth of the episodes rules out most candidates. Of few, that would save no time.
        first = len(rows) // _SCREENED_SHARE if len(rows) >= _FEWEST_TO_SCREEN else len(rows)
        # Each stage has a control of its own: an agent that samples draws by its batch.
        parts = [part for part in np.split(rows, [first]) if len(part)]
        self._stages = [self.episodes.schedule.take(part) for part in parts]
        self.state_size = lab.validation.initial_state.size
        self._sampled_share = _MOST_STATE_NUMBERS / (self.state_size * len(rows) * length + 1)
        plays = [self._play_sampling(stage, self._sampled_share) for stage in self._stages]
        self._controls = [trace for trace, _ in plays]
        self.sample = self._labelled([rows for _, rows in plays])
        """Of the untouched agent's states; the initial one, if it never has another."""
        self.tells_decisions = any(control.deciding is not None for control in self._controls)
        self.lengths = np.concatenate([control.length for control in self._controls])
        self.plays = 0.0
        """The steps that candidates have cost the agent so far, in plays of all the episodes."""

    @cached_property
    def has_learned(self) -> bool:
        """Whether the agent is clearly ahead of a trivial policy, so that it has much to lose."""
        return any(self._lead(name, score) for name, score in _SCORES.items())

    def attempt(
        self,
        hooks: Callable[[], list[Hook]] = list,
        agent: Agent | None = None,
        cost: float = 1,
    ) -> Attempt:
        """Plays a candidate: the agent under the `hooks` that this function makes, or another
        `agent`. `cost` is how many steps of the agent it takes for each step of an episode."""
        runner = replace(self.runner, agent=agent or self.runner.agent)
        tolerance = _TOLERANCE * self._margin
        traces: list[Trace] = []
        for stage in self._stages:
            try:
                traces.append(runner.play(stage, hooks()))
            except (AgentFailed, NotFinite):  # it cannot take such a state
                return Attempt(np.inf, passed=False, clearly_worse=False)
            self.plays += cost * traces[-1].length.sum() / self.lengths.sum()
            losses = list(self._losses(traces))
            proving = [(loss, error) for loss, error, can_prove in losses if can_prove]
            played = sum(len(trace.seeds) for trace in traces) / len(self.lengths)
            # It has lost too much already, even if it loses nothing in the other episodes.
            if any(loss > max(tolerance / played, error) for loss, error in proving):
                break
        return Attempt(
            loss=sum(loss for loss, _ in proving) / len(proving),
            passed=all(loss <= max(tolerance, error) for loss, error in proving)
            and all(loss <= max(_LOOSE * self._margin, error) for loss, error, _ in losses),
            clearly_worse=any(loss - error > self._margin for loss, error in proving),
        )

    def sample_under(self, edit: HookFn, size: float) -> Sample:
        """Plays the agent with that edit of its state, and returns the states that the edit met.
        `size` scales the sample, against that of the agent's own states."""
        share = size * self._sampled_share
        return self._labelled([self._play_sampling(s, share, edit)[1] for s in self._stages])

    def _losses(self, traces: list[Trace]) -> Iterator[tuple[float, float, bool]]:
        """Yields, for each scale, the mean loss in these stages, its standard error, and whether
        the scale can prove harm."""
        for scale in self._scales:
            pairs = zip(self._controls, traces, strict=False)
            drops = np.concatenate([scale.score(a) - scale.score(b) for a, b in pairs])
            drops = drops / (range_unit(scale.unit, drops) if scale.is_range else scale.unit)
            yield float(drops.mean()), float(drops.std() / len(drops) ** 0.5), scale.can_prove

    @cached_property
    def _scales(self) -> list[_Scale]:
        has_success = any(control.success is not None for control in self._controls)
        scales = [_Scale(_success)]
        if not has_success and any((c.answer != NO_ANSWER).any() for c in self._controls):
            scales = [_Scale(lambda trace: trace.answered().astype(float))]
        if lead := self._lead("return", _returns):
            scales.append(_Scale(_returns, lead))
        returns = self._of_controls(_returns)
        spread = float(np.ptp(np.quantile(returns, [0.025, 0.975])))
        size = max(spread, float(np.abs(returns).mean()))
        if size > 0:
            scales.append(_Scale(_returns, size, can_prove=not has_success))
        if spread > 1e-6 * size and not has_success:
            scales.append(_Scale(_returns, spread, can_prove=False, is_range=True))
        return scales

    def _lead(self, metric: str, score: Callable[[Trace], np.ndarray]) -> float | None:
        """Returns how far the agent is ahead of the best trivial policy, if that is clear."""
        values, trivial = self._of_controls(score), self._trivial[metric]
        error = np.hypot(1.96 * values.std() / len(values) ** 0.5, trivial.half_width)
        lead = float(values.mean() - trivial.value)
        return lead if lead > error + 1e-9 * abs(trivial.value) else None

    @cached_property
    def _trivial(self) -> dict[str, Baseline]:
        episodes = self.episodes.at_random()
        return trivial_baseline(episodes, episodes)

    def _of_controls(self, score: Callable[[Trace], np.ndarray]) -> np.ndarray:
        return np.concatenate([score(control) for control in self._controls])

    def _play_sampling(
        self, stage: Schedule, share: float, edit: HookFn | None = None
    ) -> tuple[Trace, list[_Row]]:
        """Plays the stage, and keeps that share of the states, as they are before any `edit`."""
        rows: list[_Row] = []

        def keep(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray | None:
            kept = chance.uniform("witness", stage.seeds[episodes], step) < share
            rows.extend(zip(episodes[kept].tolist(), repeat(step), values[kept]))
            return edit(values, episodes, step) if edit else None

        return self.runner.play(stage, [after_the_start(keep)]), rows

    def _labelled(self, by_stage: list[list[_Row]]) -> Sample:
        states, choices = [], []
        for control, rows in zip(self._controls, by_stage, strict=True):
            asked = control.asked
            for episode, step, state in rows:
                ahead = np.flatnonzero(asked[episode, step:])
                choices.append(control.actions[episode, step + ahead[0]] if len(ahead) else NEVER)
                states.append(state)
        return Sample(np.array(states or [self.episodes.initial_state]), np.array(choices))


def after_the_start(fn: HookFn) -> Hook:
    """Returns a hook on each state that a step has made. The initial one tells nothing of the
    episode."""
    return Hook(STATE, lambda context: context.active & (context.step > 0), fn)


def _success(trace: Trace) -> np.ndarray:
    """Many tasks tell success only where it is true, so none counts as failure."""
    return np.zeros(len(trace.seeds)) if trace.success is None else trace.success.astype(float)


def _returns(trace: Trace) -> np.ndarray:
    return trace.returns


_SCORES = {"success": _success, "return": _returns}
