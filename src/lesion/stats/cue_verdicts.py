"""`uses-cue` and `stores-cue`, from the edits of `interventions/cue_use.py` and from probes."""

from dataclasses import replace

import numpy as np

from lesion.experiments import battery
from lesion.stats.estimate import Estimate, rate
from lesion.stats.evidence import Evidence
from lesion.stats.harm import Answer
from lesion.study.conditions import CONTROL

_TWIN = "with the twin's state at every step"
_YOKED = "with a twin's state after each sight of the cue"
_DONOR = "with the state of an episode with another cue"
_REMEDY = "twins, from reset(options={'cue': …}), would settle it"
_SAME_STATE = "its state is the same whichever the cue."


def uses_cue(agent: Evidence) -> Answer:
    """`yes` takes one test that can blame nothing but the cue; `no` takes all that have power."""
    twin, yoked = _edit(agent, battery.TWIN, _TWIN), _edit(agent, battery.YOKED, _YOKED)
    if all(run.exact_twins for run in agent.runs):
        return twin
    always_shown = all(run.always_shown for run in agent.runs)
    complete = all(run.complete_twins for run in agent.runs)
    if yoked.verdict == "no" and complete and (twin.verdict == "no" or always_shown):
        return yoked
    if twin.cause == "twins-alike" and agent.audit.cues:
        return twin  # the labels may be false, so donors could show nothing either
    found = yoked if yoked.verdict == "yes" else _by_donors(agent)
    # An adapter's state follows the moves that it chose, even where it is made to take others.
    own_moves = found is not yoked or any(run.opaque for run in agent.runs)
    if found.verdict == "yes" and always_shown and own_moves:
        return found.but("inconclusive", "the cue is in view, so it may be only the donor's place")
    if found.verdict == "yes" and yoked.verdict == "no" and complete:
        return found.but("inconclusive", "but not what it saw of the cue: it learns that otherwise")
    if found.verdict == "no" and {twin.verdict, yoked.verdict} - {"no", "n/a"}:
        unsettled = yoked if twin.verdict == "no" else twin
        return unsettled.but("inconclusive", "but twins differ in more than a hidden cue")
    return found


def _edit(agent: Evidence, name: str, how: str) -> Answer:
    if agent.unchanged(agent.key(name)):
        return Answer("no", _SAME_STATE)
    return _saying(how, agent.harm(agent.key(name)))


def _by_donors(agent: Evidence) -> Answer:
    """A donor differs in more than its cue, so one with the same cue has to be harmless."""
    broken, open_ = [], []
    for same, other in ((battery.ALWAYS_SAME, battery.ALWAYS_OTHER), (battery.SAME, battery.OTHER)):
        control = agent.harm(agent.key(same))
        contrast = _saying(_DONOR, agent.harm(agent.key(other), agent.key(same)))
        if control.verdict == "yes" or control.runs_yes:
            cause = "the control failed: a donor with the same cue already harms the agent"
            broken.append(control.but("inconclusive", f"{cause}; {_REMEDY}"))
        elif contrast.verdict == "yes":
            return contrast
        elif contrast.verdict == "inconclusive":
            open_.append(contrast)
    always = _edit(agent, battery.ALWAYS_OTHER, f"{_DONOR} at every step")
    if always.verdict in ("no", "n/a") and not open_:
        return always
    return [*broken, *open_, always.but("inconclusive", _REMEDY)][0]


def _saying(how: str, answer: Answer) -> Answer:
    return replace(answer, basis=f"{answer.basis} {how}") if answer.effect else answer


def stores_cue(agent: Evidence, uses: Answer) -> Answer:
    """What is used is stored. A `no` needs every probe to fail, and no sign of the cue besides."""
    data = agent.data
    linear = data.estimate(*agent.key(battery.PROBE, "at=decision"), "accuracy")
    best = data.estimate(*agent.key(battery.STORAGE), "two_way")
    probes = []
    if linear:  # a rare cue may be missing from the test
        chance = 1 / min(len(agent.audit.cues), len(data.cues(*agent.key(CONTROL))) or np.inf)
        probes.append(above_chance(linear, chance, agent.margin, "probe accuracy above chance"))
    if best:
        note = "probe accuracy above chance between two cues, by the best of three probes"
        probes.append(above_chance(best, 0.5, agent.margin, note))
    for probe in probes:
        if probe.verdict == "yes":
            return probe
    if uses.verdict == "yes":
        return Answer("yes", "it uses the cue, so it stores it, though no probe clearly reads it.")
    if not probes:
        level = data.missing(agent.name, battery.STORAGE)
        return Answer.unavailable(level) if level else Answer("n/a", uses.note, cause=uses.cause)
    absent = any(agent.unchanged(agent.key(name)) for name in (battery.TWIN, battery.ALWAYS_OTHER))
    if absent:
        return Answer("no", _SAME_STATE)
    last = max(reversed(probes), key=lambda probe: (probe.runs_yes, probe is probes[-1]))
    if last.verdict != "no":
        return last
    if best is None:
        return last.but("inconclusive", "too few episodes for a non-linear probe")
    if (differ := data.estimate(*agent.key(battery.STORAGE), "twins_differ")) and differ.value:
        return last.but("inconclusive", "twins' states differ, in a way that no probe reads")
    if uses.verdict != "no":
        return last.but(
            "inconclusive", "it may keep a plan in its place, as uses-cue is not settled"
        )
    return last


def above_chance(accuracy: Estimate, chance: float, margin: float, note: str) -> Answer:
    """`yes` if a probe's lead over `chance` is clearly above the margin; `no` if below it."""
    lead = accuracy.transformed(shift=-chance)
    low, high = lead.interval()
    verdict = "yes" if low > margin else "no" if high < margin else "inconclusive"
    alone = [rate(np.array([one]), accuracy.episodes).interval()[0] for one in accuracy.per_run]
    runs_yes = sum(one - chance > margin for one in alone)
    return Answer(verdict, note, lead, in_points=True, slight=low > 0).with_runs(runs_yes)
