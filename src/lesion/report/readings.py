"""The sentence above each figure: what it shows, computed from the tables behind it."""

import re
from collections import defaultdict
from collections.abc import Iterator

from lesion.report.comparison import Compared
from lesion.results.indexes import FigureEntry, Still
from lesion.results.result import Result
from lesion.results.study import Results
from lesion.results.wording import (
    called,
    code,
    from_backticks,
    listing,
    names,
    number,
    sentences,
    value,
)
from lesion.study.conditions import CONTROL, spell


def reading(figure: FigureEntry, results: Results, margin: float) -> str:
    """`margin` is the least effect that counts."""
    match figure.kind:
        case "task":
            parts = [_baseline(results)]
        case "learning":
            parts = [_learning(results, figure.agents)]
        case "effects":
            parts = [*scores(results, figure.sources), *_effects(results, figure.sources, margin)]
        case "choices":
            parts = [_choices(results, figure.sources)]
        case "sweeps":
            telling = {(name, variant): metric for name, variant, metric in figure.panels}
            parts = [_sweep(results, *panel, metric) for panel, metric in telling.items()]
        case "comparison":
            parts = list(Compared(results).by_task(figure.sources))
        case "aggregates":
            parts = list(Compared(results).findings())
        case _:
            result = Result(results, figure.analysis)
            parts = sentences(results.analysis(figure.analysis).figure_finding(result))
    return " ".join(filter(None, parts))


def scores(results: Results, sources: list[str]) -> Iterator[str]:
    """Those of the control, if it is among the sources."""
    if CONTROL in sources:
        found = Result(results, CONTROL).by_agent(results.headline)
        yield f"On test episodes, {results.headline} is {found}."


def replay_reading(shown: Still, results: Results) -> str:
    """How the two sides of the replay end."""
    ends = (
        f" It {shown.outcomes[0]} untouched, and {shown.outcomes[1]} with the edit."
        if shown.outcomes
        else ""
    )
    level = f" ({shown.level.replace('=', ' ')})" * bool(shown.level)
    edit = results.label(shown.condition)
    return f"One episode of {called(shown.agent)}, with {edit}{level}.{ends}"


def _baseline(results: Results) -> str:
    metric, audits = results.metric(results.headline), list(results.audit.variants.values())
    score, *others = (
        value(own.trivial[metric.name].value, metric) if metric.name in own.trivial else ""
        for own in audits
    )
    under = f" under {code(audits[0].variant)}" if audits[0].variant and {*others} - {score} else ""
    return f"The best of the trivial policies has a {metric.label} of {score}{under}."


def _learning(results: Results, agents: list[str]) -> str:
    metric = results.metric(results.headline)
    groups: dict[str, list[str]] = defaultdict(list)
    for agent in agents:
        locks = (lock.selected for lock in results.locks[agent].values() if lock.selected)
        found = [one.by_name()[metric.name] or 0 for one in locks]
        ends = dict.fromkeys(value(x, metric) for x in (min(found), max(found)))
        groups[" to ".join(ends)].append(agent)
    said = "; ".join(f"{span} for {names(own)}" for span, own in groups.items())
    return f"Over the runs, the selected checkpoints have a validation {metric.label} of {said}."


def _effects(results: Results, sources: list[str], margin: float) -> Iterator[str]:
    """An effect is called one only if its interval leaves out 0. Beside one, the rest is unsaid."""
    metric = results.metric(results.headline)
    for name in (name for name in sources if name != CONTROL):
        groups, rows = defaultdict(list), Result(results, name).estimates(metric.name)
        changes = results.find(source=name, metric=f"{metric.name}_change").set_index("agent")
        losers = set(results.find(source=name, metric="return_change").query("high < 0")["agent"])
        for row in rows.itertuples():
            verb = "is"
            if row.agent in changes.index:
                low, high = changes.loc[row.agent, ["low", "high"]]
                small = metric.is_rate and -margin < low and high < margin
                verb = "falls to" if high < 0 else "rises to" if low > 0 else verb
                verb = "stays at" if small and verb == "is" else verb
            but = " (though return falls)" * (verb == "stays at" and row.agent in losers)
            groups[f"{verb} {value(row.estimate, metric)}{but}"].append(row.agent)
        moved = {text: own for text, own in groups.items() if text.startswith(("falls", "rises"))}
        if len(groups) > 2 and all(re.fullmatch(r"stays at \S+", text) for text in groups):
            stays = f"each agent's {metric.label} changes by less than {100 * margin:g} points"
            yield f"With {results.label(name)}, {stays}."
            continue
        single = len(results.agents) == 1
        said = [
            f"{t} for {names(own)}" if not single else t for t, own in (moved or groups).items()
        ]
        if said:
            yield f"With {results.label(name)}, {metric.label} {listing(said)}."


def _choices(results: Results, sources: list[str]) -> str:
    rows, metric = results.find(metric="p_correct", cue=None), results.metric("p_correct")
    rows = rows[rows["source"].isin(sources) & (rows["cue"] != "")].dropna(subset="estimate")
    row = next(rows.nsmallest(1, "estimate").itertuples())
    return (
        f"The correct action is least likely for {code(row.agent)} with "
        f"{results.label(row.source)} and the cue {row.cue}: {number(row.estimate, metric)}%."
    )


def _sweep(results: Results, name: str, variant: str, metric: str) -> str:
    result, under = Result(results, name), f" under {code(variant)}" * bool(variant)
    spans = result.spans(metric, results.agents_under(variant), result.series_key)
    label, (first, *_, last) = results.label(name), result.levels.values()
    if all(map(result.is_amount, result.levels.values())):
        ((key, start),), end = first.items(), spell(*last.values())
        label += f" ({f'{key} ' * (key not in label)}{spell(start)} to {end})"
    return from_backticks(f"With {label}{under}, {spans}.")
