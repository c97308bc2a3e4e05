"""What a study's agents do, in sentences that are computed from its tables."""

from collections import defaultdict
from collections.abc import Iterator

from lesion.agents.base import STATE
from lesion.experiments.battery import RESET
from lesion.experiments.units import UNITS
from lesion.report import contents
from lesion.results.labels import level_text
from lesion.results.study import Results
from lesion.results.wording import (
    capitalised,
    code,
    listing,
    names,
    part_names,
    sentences,
    with_interval,
)
from lesion.stats.verdicts import ELSEWHERE, LEAKS, MEMORYLESS, PHRASES
from lesion.study.metrics import HORIZON

DAGGER = "† One run, so the interval covers test episodes only."
BETTER_WIPED = "does better with its state wiped."
_SIGHT = {
    "yes": "relies on {}",
    "there": "needs {} to be there, but does as well with another episode's",
    "no": "does not rely on {}",
}
_OF_THE_TASK = {
    LEAKS: {
        "yes": "The task leaks the cue, so success there is no proof of memory.",
        "inconclusive": "The audit could not rule out a leak of the cue.",
        "no": "The audit found no leak of the cue.",
    },
    MEMORYLESS: {
        "yes": "A memoryless policy does as well.",
        "inconclusive": "It is not settled whether a memoryless policy could do as well.",
        "no": "No memoryless policy here does as well.",
    },
}


def joined(parts: list[str]) -> str:
    """Sentences as a paragraph, which explains any † in them."""
    text = " ".join(filter(None, parts))
    return text + f" ({DAGGER})" * ("†" in text)


def leaks(results: Results) -> Iterator[str]:
    """The warning, for each task that leaks."""
    rows = results.verdicts().assign(variant=results.verdict_variants())
    for variant in rows[(rows["question"] == LEAKS) & (rows["verdict"] == "yes")]["variant"]:
        yield _OF_THE_TASK[LEAKS]["yes"].replace(
            "task", f"task {code(variant)}" if variant else "task"
        )


def of_agents(results: Results) -> list[str]:
    """What the agents in one environment remember and use."""
    return [
        *verdicts(results),
        *(f"{contents.subject(a)} {BETTER_WIPED}" for a in results.agents if gains(results, a)),
        *_slight(results),
        *caveats(results),
        *horizons(results),
        *contents.remembered(results),
        *contents.variables(results),
        *clocks(results),
        *sight(results),
        *dict.fromkeys(
            text
            for part, result in results.parts()
            for text in sentences(part.state_findings(result))
        ),
        _of_the_task(results, LEAKS),
        _of_the_task(results, MEMORYLESS),
    ]


def verdicts(results: Results) -> Iterator[str]:
    """The three standard ones, for agents that share them together."""
    groups: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for agent in results.agents:
        verdicts = tuple(results.find("verdicts", agent=agent)["verdict"])
        groups[() if is_stateless(results, agent) else verdicts].append(agent)
    for verdicts, agents in groups.items():
        who = f"Each of {names(agents)}" if len(agents) > 1 else contents.subject(agents[0])
        who = "Every agent" if len(agents) == len(results.agents) > 2 and verdicts else who
        pairs = list(zip(PHRASES.values(), verdicts, strict=False))
        known = [phrases[verdict == "no"] for phrases, verdict in pairs if verdict in ("yes", "no")]
        unsettled = [phrases[0] for phrases, verdict in pairs if verdict == "inconclusive"]
        if known or not verdicts:
            yield f"{who} {listing(known or ['has no state'])}."
        if unsettled:
            yield f"It is not settled whether {who[0].lower()}{who[1:]} {listing(unsettled, 'or')}."
    if len(results.find("verdicts", question="needs-memory", verdict="no")):
        subject = "an agent" if len(results.agents) > 1 else "it"
        yield f"Without a state, {ELSEWHERE.replace('it', subject, 1)}."


def caveats(results: Results, named: bool = False) -> Iterator[str]:
    """Those that statistics found, first of agents that have not learned. A single agent is "it",
    unless `named`."""
    groups, facts = defaultdict(list), results.facts
    for caveat in sorted(facts.caveats, key=lambda one: one.agent not in facts.unlearned):
        groups[caveat.text].append(caveat.agent)
    for text, agents in groups.items():
        who = f"Each of {names(agents)}" if len(agents) > 1 else contents.subject(agents[0])
        if len(results.agents) == 1 and not named:
            yield capitalised(text)
        elif text.startswith("it "):
            yield who + text.removeprefix("it")
        else:
            yield f"For {who[0].lower()}{who[1:]}, {text}"


def gains(results: Results, agent: str) -> bool:
    """Whether a wipe at every step raises its score, so clearly that the verdict is left open."""
    change = results.find(agent=agent, source=RESET, metric=f"{results.headline}_change")
    unsettled = results.find(
        "verdicts", agent=agent, question="needs-memory", verdict="inconclusive"
    )
    return bool(len(unsettled) and (change["low"] > 0).any())


def _slight(results: Results) -> Iterator[str]:
    for row in results.table("verdicts").query("slight and agent != ''").itertuples():
        yield f"The effect behind {row.question} is slight in {code(row.agent)}, but not zero."


def horizons(results: Results) -> Iterator[str]:
    """Each that was measured."""
    rows = results.find("estimates", metric=HORIZON.name, level="").dropna(subset="estimate")
    rows = rows[[len(results.sources("condition")[name]) > 1 for name in rows["condition"]]]
    several = len(results.agents) > 1
    found = [
        f"{with_interval(row, HORIZON)} steps" + f" for {code(row.agent)}" * several
        for row in rows.itertuples()
    ]
    if found:
        cut = any(results.facts.cut[agent] for agent in rows["agent"])
        yield (
            f"{'The' if several else 'Its'} memory horizon is {listing(found)}: "
            "wipes that far apart cost half as much as a wipe at every step."
        ) + " Episodes were cut at the step limit, so it may be longer." * cut


def clocks(results: Results) -> Iterator[str]:
    """For an agent that needs its state, but not its own."""
    needy = set(results.find("verdicts", question="needs-memory", verdict="yes")["agent"])
    entries = {name: one.entry for name, one in results.facts.sources.items()}
    whole = [
        name
        for name, entry in entries.items()
        if (entry.get("do"), entry.get("site", STATE), entry.get("during"))
        == ("patch", STATE, "all")
        and UNITS not in entry
    ]
    patched = results.verdicts("reliance")
    patched = patched[patched["condition"].isin(whole)]
    for agent, rows in patched.groupby("agent", sort=False):
        if agent in needy and ((rows["verdict"] == "no") | (rows["cause"] == "unchanged")).all():
            yield (
                f"{contents.subject(agent)} does as well with another episode's state, so what it "
                "keeps there is common to episodes, as a clock is."
            )


def sight(results: Results) -> Iterator[str]:
    """A part is idle only if neither edit hurts: a swap cannot show one that all episodes share."""
    edits = results.reliance().query("do != 'patch' and into != 'memory'")
    for agent, rows in edits.groupby("agent", sort=False):
        parts = defaultdict(list)
        for level, own in rows.groupby("level", sort=False):
            swept = results.sources("condition")[own["condition"].iloc[0]][level]
            found, swaps = set(own["verdict"]), set(own[own["do"] == "swap"]["verdict"])
            key = "yes" if "yes" in found else min(found)
            key = "there" if key == "yes" and swaps == {"no"} else key
            parts[key].append(level_text(swept) or own["part"].iloc[0])
        said = [text.format(part_names(parts[key])) for key, text in _SIGHT.items() if parts[key]]
        if parts["yes"]:
            said[0] += contents.by_return(results, rows, part_names)
        if said:
            singly = ", taken one at a time" * (len(parts["no"]) > 1)
            yield f"{contents.subject(agent)} {'; it '.join(said)}{singly}."
        if unsettled := parts["inconclusive"]:
            who = code(agent) if len(results.agents) > 1 else "it"
            yield f"It is not settled whether {who} relies on {part_names(unsettled)}."


def is_stateless(results: Results, agent: str) -> bool:
    """Whether that is why its verdicts are no."""
    rows = results.verdicts().query("agent == @agent")
    return bool(((rows["cause"] == "stateless") & (rows["verdict"] == "no")).all())


def _of_the_task(results: Results, question: str) -> str:
    """One sentence if the task's variants agree, and else one for each."""
    verdicts = results.find("verdicts", question=question)["verdict"]
    texts = [_OF_THE_TASK[question].get(verdict, "") for verdict in verdicts]
    if len(set(texts)) == 1:
        return texts[0]
    leads = (f"Under {code(name)}" if name else "Without a variant" for name in results.variants)
    pairs = zip(leads, texts, strict=True)
    return " ".join(f"{lead}, {text[0].lower()}{text[1:]}" for lead, text in pairs if text)


def failed_runs(results: Results) -> list[str]:
    """Those whose training diverged, as in "gru run 2"."""
    return [
        f"{code(agent)} run {seed}"
        for agent, runs in results.locks.items()
        for seed, lock in runs.items()
        if lock.failure
    ]


def failures(results: Results) -> str:
    """The runs that diverged, if any."""
    failed = failed_runs(results)
    return f"Training diverged in {listing(failed)}; every figure includes that." if failed else ""
