"""A study's answer in a few sentences, each computed from its tables."""

from collections import defaultdict
from collections.abc import Iterator

from lesion.agents.base import STATE
from lesion.experiments.units import UNITS
from lesion.report import contents
from lesion.report.comparison import Compared
from lesion.report.results import Result, Results
from lesion.report.wording import (
    code,
    counted,
    listing,
    names,
    sentences,
    with_interval,
)
from lesion.stats.verdicts import ELSEWHERE, LEAKS, MEMORYLESS
from lesion.study.conditions import spell
from lesion.study.metrics import HORIZON

_PHRASES = {
    "needs-memory": ("needs its memory", "does not need its memory"),
    "stores-cue": ("stores the cue", "does not store the cue"),
    "uses-cue": ("uses the stored cue", "does not use a stored cue"),
}
_SIGHT = {
    "yes": "relies on {}",
    "mixed": "is hurt by just one of hiding and swapping {}",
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


def answer(results: Results, hindsight: bool, findings: str = "") -> str:
    """`hindsight`: the claims were registered when these results existed already. A sentence on a
    source's `findings` takes the place of that on the claims."""
    parts = list(Compared(results).findings()) if results.facts.compared else []
    if len(results.by_environment) == 1:
        parts += of_agents(results)
    else:  # each task's section has its own answer
        leaking = (name for name, own in results.by_environment.items() if _leaks(own))
        parts += [
            *_caveats(results),
            *(f"The task {code(name)} leaks its cue." for name in leaking),
        ]
    return joined([*parts, findings or _claims(results, hindsight), _failures(results)])


def joined(parts: list[str]) -> str:
    """Sentences as a paragraph, which explains any † in them."""
    text = " ".join(filter(None, parts))
    return text + " († One run, so the interval covers test episodes only.)" * ("†" in text)


def _leaks(results: Results) -> bool:
    return len(results.find("verdicts", question=LEAKS, verdict="yes")) > 0


def of_agents(results: Results) -> list[str]:
    """What the agents in one environment score, remember and use."""
    return [
        _scores(results),
        *_verdicts(results),
        *_slight(results),
        *_caveats(results),
        *_horizons(results),
        *contents.remembered(results),
        *contents.variables(results),
        *_clocks(results),
        *_sight(results),
        *dict.fromkeys(
            text
            for part, result in results.parts()
            for text in sentences(part.state_findings(result))
        ),
        _of_the_task(results, LEAKS),
        _of_the_task(results, MEMORYLESS),
    ]


def _scores(results: Results) -> str:
    """The control, and the changed task if there is just one."""
    metrics = (results.headline, *results.task_metrics[:2])
    parts = [f"{metric} is {Result(results, 'control').by_agent(metric)}" for metric in metrics]
    changed = [
        name
        for name, levels in results.sources("condition").items()
        if len(levels) == 1 and name != "control" and results.part(name) is None
    ]
    if len(changed) == 1:
        scores = Result(results, changed[0]).by_agent(metrics[0])
        parts.append(f"under {code(changed[0])}, {metrics[0]} is {scores}")
    return f"On test episodes, {'; '.join(parts)}."


def _verdicts(results: Results) -> Iterator[str]:
    groups: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for agent in results.agents:
        verdicts = tuple(results.find("verdicts", agent=agent)["verdict"])
        groups[() if _is_stateless(results, agent) else verdicts].append(agent)
    for verdicts, agents in groups.items():
        who = f"Each of {names(agents)}" if len(agents) > 1 else contents.subject(agents[0])
        who = "Every agent" if len(agents) == len(results.agents) > 2 and verdicts else who
        pairs = list(zip(_PHRASES.values(), verdicts, strict=False))
        known = [phrases[verdict == "no"] for phrases, verdict in pairs if verdict in ("yes", "no")]
        unsettled = [phrases[0] for phrases, verdict in pairs if verdict == "inconclusive"]
        if known or not verdicts:
            yield f"{who} {listing(known or ['has no state'])}."
        if unsettled:
            yield f"It is not settled whether {who[0].lower()}{who[1:]} {listing(unsettled, 'or')}."
    if len(results.find("verdicts", question="needs-memory", verdict="no")):
        subject = "an agent" if len(results.agents) > 1 else "it"
        yield f"Without a state, {ELSEWHERE.replace('it', subject, 1)}."


def _caveats(results: Results) -> Iterator[str]:
    groups = defaultdict(list)
    for caveat in results.facts.caveats:
        groups[caveat.text].append(caveat.agent)
    for text, agents in groups.items():
        who = f"each of {names(agents)}" if len(agents) > 1 else code(agents[0])
        yield f"Of {who}: {text}" if len(results.agents) > 1 else text[0].upper() + text[1:]


def _slight(results: Results) -> Iterator[str]:
    for row in results.table("verdicts").query("slight and agent != ''").itertuples():
        yield f"The effect behind {row.question} is slight in {code(row.agent)}, but not zero."


def _horizons(results: Results) -> Iterator[str]:
    rows = results.find("estimates", metric=HORIZON.name, level="").dropna(subset="estimate")
    rows = rows[[len(results.sources("condition")[name]) > 1 for name in rows["condition"]]]
    for row in rows.itertuples():
        cut = " Episodes were cut at the step limit, so it may be longer."
        yield (
            f"The memory horizon of {code(row.agent)} is {with_interval(row, HORIZON)} steps: "
            "wipes that far apart cost half as much as a wipe at every step."
        ) + (cut if results.facts.cut[row.agent] else "")


def _clocks(results: Results) -> Iterator[str]:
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
                f"But {code(agent)} does as well with another episode's state, so what it keeps "
                "there is common to episodes, as a clock is."
            )


def _sight(results: Results) -> Iterator[str]:
    """A part is idle only if neither edit hurts: a swap cannot show one that all episodes share."""
    edits = results.reliance().query("do != 'patch' and into != 'memory'")
    for agent, rows in edits.groupby("agent", sort=False):
        parts = defaultdict(list)
        for level, own in rows.groupby("level", sort=False):
            swept = results.sources("condition")[own["condition"].iloc[0]][level]
            name = code(", ".join(f"{key} {spell(value)}" for key, value in swept.items()))
            name = code(swept["part"]) if list(swept) == ["part"] else name
            found = set(own["verdict"])
            key = "mixed" if {"yes", "no"} <= found else "yes" if "yes" in found else min(found)
            parts[key].append(name if level else "its observation")
        said = [text.format(listing(parts[key])) for key, text in _SIGHT.items() if parts[key]]
        if said:
            yield f"Of what it sees, {code(agent)} {'; it '.join(said)}."


def _is_stateless(results: Results, agent: str) -> bool:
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


def _claims(results: Results, hindsight: bool) -> str:
    claims = results.table("claims")
    if claims.empty:
        return ""
    parts = []
    for verdict in ("supported", "contradicted", "inconclusive"):
        if found := list(claims[claims["verdict"] == verdict]["claim"]):
            shown = f" ({names(found)})" if verdict == "contradicted" else ""
            parts.append(f"{len(found)} {'is' if len(found) == 1 else 'are'} {verdict}{shown}")
    registered = int((claims["registered"] == "True").sum())
    standing = f"{registered} registered{' after these results' * hindsight}"
    standing = standing if registered else "exploratory"
    return f"Of {counted(len(claims), 'claim')} ({standing}), {listing(parts)}."


def failed_runs(results: Results) -> list[str]:
    """Those whose training diverged, as in "gru run 2"."""
    return [
        f"{code(agent)} run {seed}"
        for agent, runs in results.locks.items()
        for seed, lock in runs.items()
        if lock.failure
    ]


def _failures(results: Results) -> str:
    failed = failed_runs(results)
    return f"Training diverged in {listing(failed)}; every figure includes that." if failed else ""
