"""One agent as a question sees it: its results, its task's audit, and the facts of its runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from lesion.errors import LesionError, unknown
from lesion.results.findings import Finding, Verdict
from lesion.results.labels import level_text
from lesion.results.records import LevelRecord, RunFacts, TaskAudit
from lesion.results.witnesses import Witnesses
from lesion.results.wording import as_given, unit
from lesion.stats.estimate import Estimate, rate
from lesion.stats.harm import Contrast, unavailable
from lesion.stats.measurements import Key, Measurements
from lesion.stats.rows import as_effect
from lesion.stats.skill import Skill
from lesion.study.conditions import Point, label, matches
from lesion.tasks.parts import part_name

_ONE_EPISODE = (
    "all test episodes are one and the same, which is no sample. Let the seed of reset() vary them."
)
_UNCHANGED = "the edit changed nothing: the values that it put in were there already."


@dataclass(frozen=True)
class Evidence:
    """One agent under one variant of the task, over all of its runs.

    `harm` and `exceeds` are the usual tests. In both, `where` picks one level of a sweep.
    """

    data: Measurements
    name: str
    audit: TaskAudit
    runs: Sequence[RunFacts]
    margin: float
    """The least effect that counts."""
    is_random: bool = False
    """Whether the agent is the random policy."""
    variables: Sequence[str] = ()
    """The names in `task.variables`."""
    witnesses: Mapping[int, Witnesses] = field(default_factory=dict)
    """Each run's locked witnesses, by its seed."""
    _contrasts: dict[tuple[object, ...], Finding] = field(default_factory=dict, repr=False)

    def harm(self, condition: str, **where: object) -> Finding:
        """Tests whether the condition costs the agent more than the margin, on any scale."""
        level = self._only_level(condition, "condition", where)
        if isinstance(level, Finding):
            return level
        return self.harm_at(level)

    def exceeds(self, experiment: str, metric: str, threshold: float, **where: object) -> Finding:
        """Tests whether a metric of a condition or an analysis is above the threshold. The verdict
        is `yes` or `no` only if the whole 95% interval lies on one side."""
        level = self._only_level(experiment, None, where)
        if isinstance(level, Finding):
            return level
        record = self.data.experiments[experiment]
        if metric not in (names := [declared.name for declared in record.metrics]):
            raise LesionError(unknown(f"metric of '{experiment}':", metric, names))
        declared = record.metric(metric)
        if not declared.limits[0] <= threshold <= declared.limits[1]:
            raise LesionError(
                f"{metric} lies within {declared.bounds}, and {threshold:g} does not."
            )
        estimate = self.data.estimate(*self.key(experiment, level.level), metric)
        if estimate is None:
            return Finding("n/a", f"{experiment} gave no value of {metric}.")
        finding = self.finding(_side_of(estimate, threshold), declared.label, estimate)
        remark = f"the threshold is {as_given(threshold, declared)}{unit(declared)}"
        finding = finding.but(finding.verdict, remark)
        return replace(
            finding, in_points=declared.unit == "%", experiment=experiment, level=level.level
        )

    def harm_at(self, level: LevelRecord) -> Finding:
        """Tests one level of a condition for harm, unless its edit changed nothing."""
        key = self.key(level.name, level.level)
        if level.unavailable:
            finding = unavailable(level)
        elif self.no_sample:
            finding = self.no_sample
        elif self.unchanged(key):
            finding = Finding("n/a", _UNCHANGED, cause="unchanged")
        else:
            finding = self.contrast(key)
        part = part_name(level.settings)
        about = {"do": level.do, "part": part, "label": level_text(level.swept) or part}
        about["during"] = self.data.experiments[level.name].entry.get("during")
        return replace(finding, experiment=level.name, level=level.level, about=dict(about))

    def contrast(self, after: Key, before: Key | None = None, gains_count: bool = True) -> Finding:
        """Tests whether `after` is worse than `before`, which by default is its own control."""
        if (after, before, gains_count) not in self._contrasts:
            finding = Contrast(self.data, after, before, self.skill, self.margin).judge(gains_count)
            finding = replace(finding, experiment=after[1], level=after[2])
            self._contrasts[after, before, gains_count] = finding
        return self._contrasts[after, before, gains_count]

    def beyond_margin(self, share: Estimate, basis: str, chance: float = 0) -> Finding:
        """Tests whether a share of the episodes exceeds `chance` by more than the margin."""
        lead = share.transformed(shift=-chance)
        finding = self.finding(_side_of(lead, self.margin), basis, lead)
        finding = replace(finding, in_points=True, nonzero=lead.interval()[0] > 0)
        alone = [rate(np.array([value]), share.episodes) for value in share.per_run]
        return finding.with_runs(sum(run.interval()[0] - chance > self.margin for run in alone))

    @staticmethod
    def finding(verdict: Verdict, basis: str, estimate: Estimate) -> Finding:
        """Returns a Finding whose effect is this estimate."""
        return Finding(verdict, basis, as_effect(estimate))

    def missing(self, experiment: str) -> Finding | None:
        """Returns the `n/a` of the experiment's first level that has no result, if there is one."""
        level = self.data.missing(self.name, experiment)
        return unavailable(level) if level else None

    def key(self, experiment: str, level: str = "") -> Key:
        return self.name, experiment, level

    def unchanged(self, key: Key) -> bool:
        """Whether the edit was made, and left every value as it was."""
        outcomes = self.data.outcomes(key)
        return outcomes is not None and outcomes.unchanged

    @property
    def played(self) -> list[LevelRecord]:
        """The levels of conditions that have episodes."""
        levels = self.data.levels[self.name]
        return [level for level in levels if self.key(level.name, level.level) in self.data.played]

    @cached_property
    def by_run(self) -> dict[int, "Evidence"]:
        """The same with each run alone, by its seed."""
        return {seed: self._of_runs([seed]) for seed in self.data.runs(self.name)}

    @cached_property
    def learned_runs(self) -> "Evidence":
        """The same without the runs that have no witnesses since they had not learned; or with all
        runs, if none had."""
        return self._of_runs([seed for seed, locked in self.witnesses.items() if locked.learned])

    @cached_property
    def skill(self) -> Skill:
        """How far it is ahead of the policies that have learned nothing."""
        return Skill.of(self.data, self.name, self.audit, self.margin)

    @property
    def stateful(self) -> bool:
        return any(run.state_size for run in self.runs)

    @property
    def hides_memory(self) -> bool:
        """Whether it keeps memory outside the state that it returns."""
        return any(run.hides_memory for run in self.runs)

    @property
    def memory_unchecked(self) -> bool:
        """Whether the check for such hidden memory could not be made."""
        return any(run.runs_user_code and run.unrepeatable for run in self.runs)

    @property
    def unreachable(self) -> str | None:
        """A clause that names history in its observation, which no edit of the state reaches."""
        return next((run.unreachable for run in self.runs if run.unreachable), None)

    @property
    def no_sample(self) -> Finding | None:
        """An `n/a` if all test episodes are the same one."""
        return Finding("n/a", _ONE_EPISODE) if all(run.one_episode for run in self.runs) else None

    def _of_runs(self, seeds: list[int]) -> "Evidence":
        facts = dict(zip(self.data.runs(self.name), self.runs, strict=False))
        if len(seeds) in (0, len(facts)):
            return self
        return replace(
            self,
            data=self.data.of_runs(self.name, *seeds),
            runs=[facts[seed] for seed in seeds],
            witnesses={seed: self.witnesses[seed] for seed in seeds if seed in self.witnesses},
            _contrasts={},
        )

    def _only_level(self, experiment: str, kind: str | None, where: Point) -> LevelRecord | Finding:
        """Returns the level that `where` picks, or an `n/a` if it has no result for this agent."""
        known = [n for n, record in self.data.experiments.items() if kind in (None, record.kind)]
        if experiment not in known:
            raise LesionError(unknown(kind or "condition or analysis", experiment, known))
        levels = self.data.levels_of(self.name, experiment)
        picked = [level for level in levels if matches(level.settings, where)]
        if len(picked) == 1:
            return unavailable(picked[0]) if picked[0].unavailable else self.no_sample or picked[0]
        if all(level.unavailable for level in levels):
            return self.missing(experiment) or Finding("n/a", f"{experiment} was not asked of it.")
        choices = "; ".join(label(level.settings) or "its only one" for level in levels)
        raise LesionError(
            f"a question picks {len(picked)} levels of {experiment} with ({label(where)}), but has "
            f"to pick one of: {choices}."
        )


def _side_of(estimate: Estimate, threshold: float) -> Verdict:
    """Returns `yes` if the 95% interval is above the threshold, `no` if below, or else
    `inconclusive`."""
    low, high = estimate.interval()
    if low > threshold:
        return "yes"
    return "no" if high < threshold else "inconclusive"
