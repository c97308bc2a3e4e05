"""What a study's results do not show, as far as its tables can tell."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from lesion.report.answer import failed_runs
from lesion.report.methods import outsiders
from lesion.results.study import Results
from lesion.results.wording import code, counted, listing, names
from lesion.stats.intervals import exact
from lesion.study.model import RESERVED_PREFIX, Study
from lesion.study.task import TaskSettings

_RISING = 0.03


def limits(results: Results, study: Study) -> list[str]:
    """For the chapter: the computed limits, then the study's own; a sentence or two each."""

    def found(own: Results, task: TaskSettings) -> Iterable[str]:
        training = chain(_still_rising(own), _imitated_only(own, study))
        return chain(_runs(own), training, _protocol(own, study, task), _labels(own, task))

    return [*_by_environment(results, study, found), *study.limits]


def coverage(results: Results, study: Study) -> list[str]:
    """For the appendix: which episodes counted, and what could not be measured."""
    return _by_environment(results, study, lambda own, _: chain(_episodes(own), _gaps(own)))


def _by_environment(
    results: Results, study: Study, texts: Callable[[Results, TaskSettings], Iterable[str]]
) -> list[str]:
    """What does not hold for all of them says for which it does."""
    where, everywhere = defaultdict(list), len(results.by_environment)
    for name, own in results.by_environment.items():
        for text in dict.fromkeys(texts(own, study.tasks()[own.variants[0]])):
            where[text].append(name)
    return [
        text
        if len(own) == everywhere or f".{own[0]}" in text or text.startswith("Under")
        else f"On {names(own)}: {text}"
        for text, own in where.items()
    ]


def _runs(results: Results) -> Iterator[str]:
    counts = {agent: len(runs) for agent, runs in results.locks.items()}
    single = [agent for agent, count in counts.items() if count == 1]
    if several := [count for count in counts.values() if count > 1]:
        runs = min(several)
        yield (
            f"With {runs} runs an agent, a rare collapse can go unseen: what holds in all {runs} "
            f"may hold in as few as {exact(runs, runs)[0]:.0%} of runs."
        )
    if single:
        yield (
            f"There is one run of {names(single)}. An interval marked † covers test episodes "
            "only, and says nothing about another training run."
        )
    rows = results.table("estimates").query("metric == 'return'")
    for (name, agent), fewest in (
        rows.groupby(["condition", "agent"], sort=False)["runs"].min().items()
    ):
        if fewest < counts[agent] and not name.startswith(RESERVED_PREFIX):
            yield (
                f"Under {code(name)}, only {fewest} of the {counts[agent]} runs of {code(agent)} "
                "have a result at each level, and an estimate is of those that have one."
            )
    if failed := failed_runs(results):
        yield (
            f"Training diverged in {listing(failed)}. A failed run stays in every estimate, "
            "with the best checkpoint that it had before."
        )


def _still_rising(results: Results) -> Iterator[str]:
    for agent, runs in results.locks.items():
        gains = [own for lock in runs.values() if (own := lock.late_gain()) is not None]
        if gains and (gain := sum(gains) / len(gains)) > _RISING:
            yield (
                f"The validation success of {code(agent)} still rose by {100 * gain:.0f} points in "
                "the last quarter of training, so its scores may be those of the budget, and no "
                "limit of the architecture."
            )


def _imitated_only(results: Results, study: Study) -> Iterator[str]:
    """The method says "imitation and then PPO", but selection may pick an earlier checkpoint."""
    for agent, runs in results.locks.items():
        spans = study.subjects()[agent].training.spans()
        start = next((span.steps.start for span in spans if span.settings.method == "ppo"), 0)
        if early := sum(lock.selected.steps < start for lock in runs.values() if lock.selected):
            yield (
                f"In {early} of {counted(len(runs), 'run')} of {code(agent)}, the selected "
                "checkpoint is from before PPO began, so PPO had no part in it."
            )


def _protocol(results: Results, study: Study, task: TaskSettings) -> Iterator[str]:
    if outside := outsiders(study):
        yield (
            f"The selection of {names(outside)} was not locked by this workflow, which cannot "
            "tell whether the test episodes had a part in it."
        )
    for name, share in results.facts.out_of_reach.items():
        if share:
            yield (
                f"The window of {code(name)} is too short to hold the cue in {share:.1%} of a "
                "run's test episodes."
            )
    for name, share in results.facts.cut.items():
        if share:
            yield (
                f"Up to {share:.1%} of a run's test episodes of {code(name)} had not ended after "
                f"{task.max_steps:,} steps, and were cut there (task.max_steps)."
            )


def _episodes(results: Results) -> Iterator[str]:
    for variant, audit in results.audit.variants.items():
        text = (
            f"{variant and f'Under {variant}: '}{audit.distinct:,} of the "
            f"{audit.test_episodes:,} test episodes are distinct"
        )
        if scanned := audit.train_seeds_scanned:
            occur = "occurs" if audit.in_training == 1 else "occur"
            text += (
                f", and {audit.in_training:,} also {occur} among the first {scanned:,} train seeds"
            )
        yield f"{text}."
    short = results.table("estimates").query("missing > 0 and metric == 'return'")
    for name, rows in short.groupby("condition", sort=False):
        most = counted(int(rows["missing"].max()), "episode")
        yield (
            f"Under {code(name)}, up to {most} a run lacked "
            f"the event or a donor and did not count ({names(rows['agent'].unique())})."
        )


def _labels(results: Results, task: TaskSettings) -> Iterator[str]:
    if results.headline != "success":
        yield "The task gives no info['is_success'], so results are in return alone."
    if not results.cues:
        ready = "MiniGrid-Memory" in task.id
        remedy = "the ready labels minigrid-memory" if ready else "a function of your own"
        advice = f" To add one, name {remedy} as task.labels (--labels)."
        yield (
            "The task has no cue, so no question about one was asked."
            if task.id.startswith("lesion/")
            else f"The task gives no info['cue'], so no question about a cue was asked.{advice}"
        )


def _gaps(results: Results) -> Iterator[str]:
    """What was asked for and could not be measured, though it applies."""
    reasons: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for agent, entries in results.facts.agents.items():
        for entry in (entry for entry in entries if entry.unavailable):
            if entry.name.startswith(RESERVED_PREFIX):
                continue  # the verdicts' notes say what was missing
            if entry.cause == "too-short" and "every" in entry.swept:
                continue  # a period beyond the longest episode leaves nothing unmeasured
            if entry.cause not in ("stateful", "stateless", "no-site", "no-cue"):
                reasons[str(entry.unavailable)].append((agent, entry.name))
    for reason, found in reasons.items():
        agents, sources = (dict.fromkeys(column) for column in zip(*found, strict=True))
        what = names(sources) if len(sources) <= 6 else f"{len(sources)} conditions and analyses"
        yield f"Not measured for {names(agents)} ({what}): {reason}"
    unaudited = "question == 'task-leaks' and verdict == 'n/a' and cause != 'no-cue'"
    for row in results.verdicts().query(unaudited).itertuples():
        yield f"The task was not audited for leaks: {row.note}"
