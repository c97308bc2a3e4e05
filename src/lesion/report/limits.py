"""What a study's results do not show, as far as its tables can tell."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from lesion.questions.task_leaks import TASK_LEAKS
from lesion.report.answers import diverged_runs
from lesion.report.methods import outsiders
from lesion.results.records import LevelRecord
from lesion.results.study import Results
from lesion.results.wording import code, counted, listing, names
from lesion.stats.intervals import clopper_pearson
from lesion.study.command import TRAIN_RANGE, placeholders
from lesion.study.model import RESERVED_PREFIX, Study
from lesion.study.task import TaskSettings

_RISING = 0.03  # a gain in validation success that is worth a remark
_MOST_NAMED = 6  # experiments in a sentence; more are only counted
_UNCHECKED = "lesion cannot check which episodes it played, nor that it used its seed."
_NOT_TOLD = (
    "The trainer of {} was not told the test seeds, but it chose its own episodes, which may "
    f"include those of the test: {_UNCHECKED}"
)
_TOLD_THE_RANGE = f"The trainer of {{}} was told the train seeds and no others, but {_UNCHECKED}"
_TRAINED_BEFORE = (
    "The checkpoints of {} were selected here, but made elsewhere. lesion cannot tell which "
    "episodes they were trained on, nor whether runs were left out."
)


def limits(results: Results, study: Study) -> list[str]:
    """Returns the chapter's limits: the computed ones, and then the study's own."""

    def of_environment(part: Results) -> Iterator[str]:
        task = study.tasks()[part.variants[0]]
        yield from _runs(part)
        yield from _still_rising(part)
        yield from _imitated_only(part, study)
        yield from _other_trainers(part, study)
        yield from _protocol(part, study, task)
        yield from _labels(part, task)

    return [*_by_environment(results, of_environment), *study.limits]


def coverage(results: Results) -> list[str]:
    """Says, for the appendix, which episodes counted and what could not be measured."""
    return _by_environment(results, lambda part: [*_episodes(part), *_not_measured(part)])


def _by_environment(results: Results, texts: Callable[[Results], Iterable[str]]) -> list[str]:
    """Gathers each environment's texts. One that is not true of all says of which it is, unless it
    names an agent's variant or a condition already."""
    environments = defaultdict(list)
    for name, part in results.by_environment.items():
        for text in dict.fromkeys(texts(part)):
            environments[text].append(name)
    gathered = []
    for text, where in environments.items():
        is_specific = f".{where[0]}" in text or text.startswith("Under")
        is_general = len(where) == len(results.by_environment)
        gathered.append(text if is_general or is_specific else f"On {names(where)}: {text}")
    return gathered


def _runs(results: Results) -> Iterator[str]:
    """Yields the limits that come from the runs: few of them, missing results, and divergence."""
    counts = {agent: len(runs) for agent, runs in results.locks.items()}
    single = [agent for agent, count in counts.items() if count == 1]
    if several := [count for count in counts.values() if count > 1]:
        runs = min(several)
        yield (
            f"With {runs} runs an agent, a rare collapse can go unseen: what holds in all {runs} "
            f"may hold in as few as {clopper_pearson(runs, runs)[0]:.0%} of runs."
        )
    if single:
        yield (
            f"There is one run of {names(single)}. An interval marked † covers test episodes "
            "only, and says nothing about another training run."
        )
    rows = results.table("estimates").query("metric == 'return'")
    fewest_runs = rows.groupby(["condition", "agent"], sort=False)["runs"].min()
    for (name, agent), fewest in fewest_runs.items():
        if fewest < counts[agent] and not name.startswith(RESERVED_PREFIX):
            yield (
                f"Under {code(name)}, only {fewest} of the {counts[agent]} runs of {code(agent)} "
                "have a result at each level, and an estimate is of those that have one."
            )
    if failed := diverged_runs(results):
        yield (
            f"Training diverged in {listing(failed)}. A failed run stays in every estimate, "
            "with the best checkpoint that it had before."
        )


def _still_rising(results: Results) -> Iterator[str]:
    """Yields a limit for each agent whose validation success still rose late in training."""
    for agent, runs in results.locks.items():
        gains = [lock.late_gain() for lock in runs.values()]
        known = [gain for gain in gains if gain is not None]
        if known and (gain := sum(known) / len(known)) > _RISING:
            yield (
                f"The validation success of {code(agent)} still rose by {100 * gain:.0f} points in "
                "the last quarter of training, so its scores may be those of the budget, and no "
                "limit of the architecture."
            )


def _imitated_only(results: Results, study: Study) -> Iterator[str]:
    """Yields a limit for each agent with a selected checkpoint from before PPO began, in a training
    that starts by another method."""
    for agent, runs in results.locks.items():
        if not study.subjects()[agent].agent.trained:
            continue
        spans = study.subjects()[agent].training.spans()
        start = next((span.steps.start for span in spans if span.settings.method == "ppo"), 0)
        if early := sum(lock.selected.steps < start for lock in runs.values() if lock.selected):
            yield (
                f"In {early} of {counted(len(runs), 'run')} of {code(agent)}, the selected "
                "checkpoint is from before PPO began, so PPO had no part in it."
            )


def _other_trainers(results: Results, study: Study) -> Iterator[str]:
    """Yields what lesion could not enforce in runs whose checkpoints it selected, but did not
    make."""
    agents_by_text = defaultdict(list)
    for name in results.locks:
        agent = study.subjects()[name].agent
        if agent.train:
            told = set(TRAIN_RANGE) & set(placeholders(agent.train))
            agents_by_text[_TOLD_THE_RANGE if told else _NOT_TOLD].append(name)
        elif agent.checkpoints:
            agents_by_text[_TRAINED_BEFORE].append(name)
    for text, agents in agents_by_text.items():
        yield text.format(names(agents))


def _protocol(results: Results, study: Study, task: TaskSettings) -> Iterator[str]:
    """Yields the limits that come from the set-up: agents selected elsewhere, windows too short for
    the cue, and episodes that were cut."""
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
    """Says how many test episodes are distinct or also occur in training, and how many did not
    count under each condition."""
    for variant, audit in results.audit.variants.items():
        text = f"{audit.distinct:,} of the {audit.test_episodes:,} test episodes are distinct"
        if variant:
            text = f"Under {variant}: {text}"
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
    """Yields the limits of a task whose `info` gives no success or no cue."""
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


def _not_measured(results: Results) -> Iterator[str]:
    """Names what was asked for and applies, but could not be measured."""
    agents, experiments = defaultdict(list), defaultdict(list)  # both by reason
    for agent, levels in results.facts.agents.items():
        for level in filter(_is_unmeasured, levels):
            agents[level.unavailable].append(agent)
            experiments[level.unavailable].append(level.name)
    for reason in agents:
        which = list(dict.fromkeys(experiments[reason]))
        what = (
            names(which) if len(which) <= _MOST_NAMED else f"{len(which)} conditions and analyses"
        )
        yield f"Not measured for {names(dict.fromkeys(agents[reason]))} ({what}): {reason}"
    for finding in results.findings(TASK_LEAKS):
        if finding.verdict == "n/a" and finding.cause != "no-cue":
            yield f"The task was not audited for leaks: {finding.note_in_table}"


def _is_unmeasured(level: LevelRecord) -> bool:
    """Whether a level has no result, although it applies to the agent and the task."""
    if not level.unavailable or level.name.startswith(RESERVED_PREFIX):
        return False  # for the latter, the verdicts' notes say what was missing
    if level.cause == "too-short" and "every" in level.swept:
        return False  # a period beyond the longest episode leaves nothing unmeasured
    return level.cause not in ("stateful", "stateless", "no-site", "no-cue")
