"""A methods paragraph for a paper, written from what the study really did."""

from collections.abc import Iterator
from itertools import groupby

from lesion.agents.base import STATE
from lesion.experiments.intervention import Intervention
from lesion.report import scaling, tuning
from lesion.results.study import Results
from lesion.results.wording import code, counted, listing, names, settings_text
from lesion.stats.aggregates import RESAMPLES
from lesion.study.agents import AgentSettings
from lesion.study.metrics import GREEDY_RETURN
from lesion.study.model import Study
from lesion.study.task import TaskSettings
from lesion.study.training import Training

_METHODS = {"ppo": "PPO", "supervised": "cross-entropy", "imitation": "imitation"}


def protocol(study: Study, results: Results) -> str:
    """The task, where the agents came from, and the test."""
    episodes = len(range(*study.splits.test))
    test = f"Each run played {episodes:,} test episodes per condition"
    cut = [study.subjects()[name].task.max_steps for name, own in results.facts.cut.items() if own]
    limits = [f"{steps:,}" for steps in sorted(set(cut))]
    test += f", each cut after {listing(limits, 'or')} steps if it had not ended." if cut else "."
    return " ".join([*_tasks(study), *_training(study, results), *_outsiders(study, results), test])


def _tasks(study: Study) -> Iterator[str]:
    own, tasks = [name for name in study.variants if study.environment_of(name)], study.tasks()
    variants = {
        name: code(name) + f" ({settings_text(v.task)})" * bool(v.task and name not in own)
        for name, v in study.variants.items()
    }
    if "" in study.environments():
        shared = [variants[n] for n, v in study.variants.items() if not (v.agents or n in own)]
        meets = f", which each agent meets as {listing(shared)}" if shared else ""
        yield f"The task is {_task_text(study.task)}{meets}."
    for name in own:
        yield f"The task {code(name)} is {_task_text(tasks[name])}."
    for name, agents in ((name, v.agents) for name, v in study.variants.items() if v.agents):
        what = code(name) if name in own else f"it as {variants[name]}"
        yield f"Only {names(agents)} {'meet' if agents[1:] else 'meets'} {what}."


def _task_text(task: TaskSettings) -> str:
    text = task.id + f" ({settings_text(task.options)})" * bool(task.options)
    wrappers = [code(w) + f" ({settings_text(own)})" * bool(own) for w, own in task.wrapping]
    text += f", wrapped in {listing(wrappers)}" if wrappers else ""
    return text + f", labelled by {code(task.labels or '')}" * bool(task.labels)


def outsiders(study: Study) -> list[str]:
    """The agents that were trained and selected elsewhere."""
    outside = {n: a for n, a in _agents(study).items() if not a.trained}
    return [n for n, a in outside.items() if not (a.adapter or "").startswith("lesion.")]


def _agents(study: Study) -> dict[str, AgentSettings]:
    """With each that a sweep makes."""
    return {one.label: one.agent for one in study.subjects().values()}


def methods(study: Study, results: Results) -> str:
    """The protocol, then the interventions and the statistics."""
    first, stop = study.splits.test
    parts = [
        protocol(study, results),
        f"Their seeds were {first:,} to {stop - 1:,}, and {_choosing(study, results)}.",
        *_interventions(results),
        "Intervals are at 95%. They join Student's interval over the runs with a score interval "
        "over episodes (Student's, for a mean); with a single run they cover episodes only.",
        *_between_agents(results),
        f"An effect counts if its whole interval lies beyond {100 * study.verdicts.margin:g}"
        + (" points of success, or that share" if results.headline == "success" else "%")
        + " of the agent's lead in return over the best trivial policy"
        + ("" if results.headline == "success" else ", or of its own return")
        + (", in all episodes, for one cue, or where the cue is hidden." if results.cues else "."),
    ]
    if results.facts.compared and len(results.variants) > 1:
        parts.append(
            f"Aggregates over tasks follow Agarwal et al. (2021), with {RESAMPLES:,} stratified "
            "bootstrap resamples; their intervals are widened for the number of runs."
        )
    if study.claims:
        claims = counted(len(study.claims), "claim")
        parts.append(f"We tested {claims}, one-sided at 0.025 with Holm's correction.")
    if primary := [name for name, claim in study.claims.items() if claim.primary]:
        parts.append(f"That of the primary ones ({names(primary)}) was among themselves.")
    return " ".join([*parts, f"The analysis was run with lesion {results.version}."])


def _between_agents(results: Results) -> Iterator[str]:
    if len(results.locks) > 1:
        yield (
            "Two agents are paired by test episode. Their runs count as independent, with Welch's "
            "interval, unless they are the same networks."
        )


def _choosing(study: Study, results: Results) -> str:
    """`evaluation.actions` does not reach an adapter, which may sample or not."""
    sampled = results.find(source="control", metric=GREEDY_RETURN)["agent"].tolist()
    if sampled and study.evaluation.actions == "greedy":
        return f"the actions of {names(sampled)} were sampled, as the RL Zoo plays that task"
    adapters = [name for name, agent in _agents(study).items() if agent.adapter]
    if not adapters:
        return f"actions were {study.evaluation.actions}"
    own = f"the actions of {names(adapters)} were chosen by the agent's own adapter"
    others = len(adapters) < len(_agents(study))
    return f"{own}; the others' were {study.evaluation.actions}" if others else own


def _training(study: Study, results: Results) -> Iterator[str]:
    if any(agent.trained for agent in _agents(study).values()):
        locks = (lock for runs in results.locks.values() for lock in runs.values())
        rules = {", then ".join([*one.rule[:-1], "the latest"]): None for one in locks if one.rule}
        for agents, training in _protocols(study):
            runs = counted(len(study.seeds), "run")
            yield f"We trained {names(agents)} {_course(training)}, in {runs} each."
            yield from _curriculum(training)
        yield from _networks(study, results)
        yield from scaling.protocol(study, results)
        yield from tuning.protocol(results)
        yield (
            "A run's checkpoint was chosen on "
            f"{len(range(*study.splits.validation)):,} validation episodes (by "
            f"{'; or, as the task allows, by '.join(rules)}) and locked by its hash."
        )
    for name, agent in study.agents.items():
        if agent.training:
            departures = settings_text(agent.training)
            yield f"The training of {code(name)} departs from that protocol: {departures}."
        if agent.sweep:
            yield f"We swept {code(name)} over {settings_text(agent.sweep)}, and report each."


def _networks(study: Study, results: Results) -> Iterator[str]:
    """Each one's architecture, width and discount, as it was trained."""
    groups: dict[str, list[str]] = {}
    for name, one in ((n, one) for n, one in study.subjects().items() if one.agent.trained):
        lock = next(iter(results.locks[name].values()))
        memory = "no memory" if one.agent.memory == "none" else f"the memory {one.agent.memory}"
        gamma = lock.tuned.get("training.gamma", one.training.gamma)
        text = f"the encoder {one.agent.encoder.name}, {memory} and width {lock.width}"
        text += f", with γ = {gamma:g}" * (one.training.method != "supervised")
        groups.setdefault(text, []).append(name)
    for text, agents in groups.items():
        yield f"The network of {names(agents)} has {text}."


def _protocols(study: Study) -> Iterator[tuple[list[str], Training]]:
    """The study's, and each variant's own, with the agents that were trained by it."""
    own = [name for name, variant in study.variants.items() if variant.training]
    groups: dict[str, dict[str, None]] = {}
    for one in (one for one in study.subjects().values() if one.agent.trained):
        variant = one.variant if one.variant in own else ""
        groups.setdefault(variant, {})[one.name if own else one.label] = None
    return ((list(agents), study.training_under(variant)) for variant, agents in groups.items())


def _course(training: Training) -> str:
    """As in "by imitation and then PPO for 1,000 steps"."""
    methods = (
        _METHODS[method] for method, _ in groupby(s.settings.method for s in training.spans())
    )
    return f"by {' and then '.join(methods)} for {training.steps:,} steps"


def _curriculum(training: Training) -> Iterator[str]:
    stages = []
    for stage, span in zip(training.curriculum, training.spans(), strict=False):
        own = settings_text(stage.changes | stage.task)
        stages.append(f"{len(span.steps):,} steps" + f" ({own})" * bool(own))
    if stages:
        yield f"Those steps began with a curriculum, the same for all: {'; '.join(stages)}."
    if any(span.settings.method == "imitation" for span in training.spans()):
        yield "Imitation copies the actions that the task gives as right, and not what is rewarded."


def _outsiders(study: Study, results: Results) -> Iterator[str]:
    for name, runs in results.locks.items():
        if name.partition(".")[0] in outsiders(study):
            yield (
                f"The agent {code(name)} came from outside, as {counted(len(runs), 'run')}; "
                "its selection was not locked by this workflow."
            )


def _interventions(results: Results) -> Iterator[str]:
    def phrase(part: Intervention, name: str) -> str:
        own = part.methods_phrase or f"the edit {code(results.facts.sources[name].entry['do'])}"
        return own if part.site == STATE else own.replace("the state", code(part.site))

    phrases = (
        phrase(p, result.name) for p, result in results.parts() if isinstance(p, Intervention)
    )
    if edits := list(dict.fromkeys(phrases)):
        yield (
            f"We intervened by {listing(edits)}. Each edit was made in a fork of a test episode, "
            "and compared with its untouched control: the same weights, seed and earlier actions."
        )
