"""Whether one set of episodes is worse than another, on every scale that could show it.

`yes` takes one scale on which the loss clearly exceeds the margin. `no` takes all of them.
docs/statistics.md lists the scales and says why each is there.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lesion.errors import Cause
from lesion.results.records import LevelRecord
from lesion.stats.estimate import Estimate
from lesion.stats.measurements import Key, Measurements, Outcomes
from lesion.stats.rows import VerdictRow, describe
from lesion.stats.skill import Skill
from lesion.study.metrics import RETURN

NO_LEAD = "the agent has no clear lead over a trivial policy, so no edit could show harm."
OWN_RETURN = "share of the agent's own return lost"
_ROUNDING = 1e-12  # of the lead: a return so near 0 is a square of rounding errors
_NO_EDIT = "no episode has this edit."
_GROUP_MARGINS = 3  # a group is small, so it need only rule out this many margins


@dataclass(frozen=True)
class Answer:
    """A verdict (`yes`, `no`, `inconclusive` or `n/a`), with what it rests on."""

    verdict: str
    basis: str
    """The scale of the `effect`; without one, the reason for the verdict."""
    effect: Estimate | None = None
    in_points: bool = False
    """The effect is a difference of rates."""
    slight: bool = False
    """The effect is clearly not zero, which is worth saying of a `no`."""
    runs_yes: int = 0
    """Where the runs together give no `yes`: how many do so alone."""
    remarks: tuple[str, ...] = ()
    cause: Cause = "other"

    @classmethod
    def unavailable(cls, level: LevelRecord) -> "Answer":
        return cls("n/a", level.unavailable or "", cause=level.cause)

    @property
    def note(self) -> str:
        *first, last = self.basis, *self.remarks
        return "; ".join([*(part.rstrip(".") for part in first), last])

    def row(self) -> VerdictRow:
        slight, effect = self.slight and self.verdict == "no", describe(self.effect)
        return {"verdict": self.verdict, **effect, "note": self.note, "slight": slight}

    def but(self, verdict: str, remark: str) -> "Answer":
        """The same evidence, with another verdict or a further remark."""
        return replace(self, verdict=verdict, remarks=(*self.remarks, remark))

    def with_runs(self, runs_yes: int) -> "Answer":
        if self.verdict == "yes" or not runs_yes or self.effect is None:
            return self
        runs = len(self.effect.per_run)
        said = f"each of the {runs}" if runs_yes == runs else f"{runs_yes} of the {runs}"
        reason = f"{said} runs alone give{'s' * (runs_yes in (1, runs))} yes"
        return replace(self.but("inconclusive", reason), runs_yes=runs_yes)


@dataclass(frozen=True)
class _Scale:
    name: str
    loss: Estimate
    in_points: bool = False
    proves: bool = True
    """False for a scale that can only stand in the way of a `no`."""
    group: str | None = None
    """`cue` or `hidden`, where it covers only some episodes."""
    tries: int = 1
    """Of how many it is the worst, for Bonferroni's correction."""

    def says_yes(self, margin: float) -> bool:
        likely = self.proves and self.loss.value > margin
        return likely and self.loss.interval(0.05 / self.tries)[0] > margin

    def allows_no(self, margin: float, gains_count: bool) -> bool:
        if self.group == "cue":
            return self.loss.value < margin
        low, high = self.loss.interval()
        if self.group:
            return self.loss.value < margin and high < _GROUP_MARGINS * margin
        return high < margin and (low > -margin or not gains_count)


@dataclass(frozen=True)
class Contrast:
    """`after` against `before`; with no `before`, against its own control."""

    data: Measurements
    after: Key
    before: Key | None
    skill: Skill
    margin: float

    def judge(self, gains_count: bool = True) -> Answer:
        """`gains_count`: whether a large change for the better rules out a `no` as well."""
        scales = list(self._scales())
        if not scales:
            return self._unmeasured()
        answer = self._answer(scales, gains_count)
        runs = len(scales[0].loss.per_run)
        suspect = any((scale.loss.per_run > self.margin).any() for scale in scales)
        if answer.verdict == "yes" or runs == 1 or not suspect or not self._same_runs():
            return answer
        alone = (any(one.says_yes(self.margin) for one in self._scales([i])) for i in range(runs))
        return answer.with_runs(sum(alone))

    def _unmeasured(self) -> Answer:
        keys = filter(None, (self.after, self.before))
        if unplayed := [key for key in keys if key not in self.data.played]:
            agent, source, label = unplayed[0]
            own = (
                one for one in self.data.levels[agent] if (one.name, one.level) == (source, label)
            )
            level = next(own, None) or self.data.missing(agent, source)
            return Answer.unavailable(level) if level else Answer("n/a", _NO_EDIT)
        return Answer("inconclusive", NO_LEAD)

    def _answer(self, scales: list[_Scale], gains_count: bool) -> Answer:
        for scale in scales:
            if scale.says_yes(self.margin):
                return Answer("yes", scale.name, scale.loss, scale.in_points)
        if not self.skill.can_fall:
            return Answer("inconclusive", NO_LEAD)
        for scale in scales:
            if not scale.allows_no(self.margin, gains_count):
                return Answer("inconclusive", scale.name, scale.loss, scale.in_points)
        whole = (scale.loss.interval() for scale in scales if not scale.group)
        slight = any(low > 0 or high < 0 for low, high in whole)
        answer = Answer("no", scales[0].name, scales[0].loss, scales[0].in_points, slight)
        if slight and (doubt := self._doubt()):
            return answer.but("inconclusive", doubt)
        return answer

    def _doubt(self) -> str | None:
        """Why a slight loss may be a large one, on a scale that could not be measured."""
        own = self._outcomes(self.after)
        labelled = not np.isnan(own.values("success")).all()
        before, after = self._pair("success" if labelled else "return")
        if not labelled and self._is_zero(before):
            return "its own return is always 0, which gives the loss no scale"
        if not labelled and np.nanmean(own.matrix("choice_changed") == 1) > self.margin:
            return (
                "it changes the choice at the decision: give info['is_success'] or info['answer']"
            )
        unit = 1 if labelled else self.skill.lead or np.inf
        if own.cues and own.cue_hidden is None and np.nanmax(before - after) >= unit:
            return "the few lost episodes may be all that hide the cue: give info['cue_visible']"
        return None

    def _scales(self, runs: list[int] | slice = slice(None)) -> Iterator[_Scale]:
        if {self.after, self.before or self.after} - self.data.played:
            return
        labelled = self._loss("success", runs) is not None
        if labelled:
            yield from self._with_groups("success", 1, "drop in success", runs)
        else:  # a dense reward may drown the one choice that takes memory
            name = "drop in right answers at the decision"
            yield from self._with_groups("answered", 1, name, runs)
        lead, rival = self.skill.lead, "the best trivial policy"
        if lead is None:
            lead, rival = self.skill.lead_over_random, "a random policy"
        if lead:
            name = f"share of the lead over {rival} lost"
            yield from self._with_groups("return", lead, name, runs)
        loss = self._loss("return", runs)
        if loss is None or not (labelled or lead):
            return
        # A lead can be arbitrarily large, so the agent's own returns give scales too. An offset
        # moves their size but not their range; and that range may be next to nothing.
        own = self._before("return")
        spread = float(np.ptp(np.nanquantile(own, [0.025, 0.975])))
        size = max(spread, float(np.nanmean(np.abs(own))))
        if self._is_zero(own):
            return
        yield _Scale(OWN_RETURN, loss.transformed(1 / size), proves=not labelled)
        if spread > 1e-6 * size and not labelled:
            name = "return lost, as a share of the range of the agent's own returns"
            yield _Scale(name, loss.transformed(1 / spread), proves=False)

    def _is_zero(self, returns: np.ndarray) -> bool:
        return not np.nanmean(np.abs(returns)) > _ROUNDING * (self.skill.lead or 0)

    def _with_groups(
        self, metric: str, unit: float, name: str, runs: list[int] | slice
    ) -> Iterator[_Scale]:
        if (whole := self._loss(metric, runs)) is None:
            return
        points = metric != RETURN.name
        yield _Scale(name, whole.transformed(1 / unit), points)
        own = self._outcomes(self.after)
        hidden = own.cue_hidden
        if hidden is not None and not hidden.all() and (loss := self._loss(metric, runs, hidden)):
            where = f"{name} where the cue is hidden"
            yield _Scale(where, loss.transformed(1 / unit), points, group="hidden")
        if len(own.cues) > 1 and (worst := self._worst_cue(metric, runs)):
            loss, where = worst.transformed(1 / unit), f"{name} for the worst cue"
            yield _Scale(where, loss, points, group="cue", tries=len(own.cues))

    def _worst_cue(self, metric: str, runs: list[int] | slice) -> Estimate | None:
        """Each run's largest loss for one cue, less its gains for the others: an agent that only
        guesses otherwise has lost nothing. Runs that cannot be paired are taken together."""
        own, (before, after) = self._outcomes(self.after), self._pair(metric)
        lost, cues = (before - after)[runs], own.cue_indices[runs]
        groups = (cues[:, None] == np.arange(len(own.cues))[:, None]) & ~np.isnan(lost)[:, None]
        by_cue = np.where(groups, lost[:, None], 0).sum(axis=2) / np.maximum(groups.sum(axis=2), 1)
        if not self._same_runs():
            by_cue = by_cue.mean(axis=0, keepdims=True)
        if not (by_cue > 0).any():
            return None
        worst = np.zeros(len(own.runs), int)
        worst[runs] = by_cue.argmax(axis=1)
        loss = self._loss(metric, runs, own.cue_indices == worst[:, None])
        gains = np.minimum(by_cue, 0).sum(axis=1)
        if loss is not None and not self._same_runs():
            return loss.transformed(shift=max(gains[0], -loss.value))
        if loss is None or len(loss.per_run) < len(gains):
            return None
        return replace(loss, per_run=np.maximum(loss.per_run + gains, 0))

    def _loss(
        self, metric: str, runs: list[int] | slice, within: np.ndarray | bool = True
    ) -> Estimate | None:
        """`within` [run, episode] keeps some episodes of the runs of `after`."""
        own = self._outcomes(self.after)
        if self.before and not self._same_runs():
            after = np.where(within, own.matrix(metric), np.nan)
            sides = {self.before: self._before(metric), self.after: after}
            return self.data.unpaired(metric, sides)
        before, after = (np.where(within, side, np.nan)[runs] for side in self._pair(metric))
        return self.data.summary(metric, own.runs[runs], before, after)

    def _pair(self, metric: str) -> tuple[np.ndarray, np.ndarray]:
        """Both sides as [run, episode]; of other runs, their mean stands for `before`."""
        own = self._outcomes(self.after)
        before, after = self._before(metric), own.matrix(metric)
        if not self._same_runs():
            mean = np.ma.masked_invalid(before).mean(axis=0).filled(np.nan)
            before = np.broadcast_to(mean, after.shape)
        return before, after

    def _before(self, metric: str) -> np.ndarray:
        if self.before:
            return self._outcomes(self.before).matrix(metric)
        return self._outcomes(self.after).matrix(f"control_{metric}")

    def _same_runs(self) -> bool:
        return self.before is None or self.data.same_runs(self.before, self.after)

    def _outcomes(self, key: Key) -> Outcomes:
        outcomes = self.data.outcomes(key)
        assert outcomes is not None
        return outcomes
