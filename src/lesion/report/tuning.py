"""Discloses how settings were picked by pilots."""

from collections import defaultdict
from collections.abc import Iterator

from lesion.report import blocks
from lesion.report.blocks import Block
from lesion.results.study import Results
from lesion.results.wording import code, counted, listing, number, settings_text
from lesion.study.conditions import Point
from lesion.training.tuning import RACE_EPISODES, Pilot, Tuning


def tunings(results: Results) -> dict[str, Tuning]:
    """By agent, for those that had pilots."""
    first = {agent: next(iter(runs.values())) for agent, runs in results.locks.items()}
    return {agent: lock.tuning for agent, lock in first.items() if lock.tuning}


def protocol(results: Results) -> Iterator[str]:
    """For the methods."""
    if not (found := tunings(results).values()):
        return
    if recipes := {name: None for one in found for name in one.pilots[0].race}:
        yield (
            f"For each agent and task, the recipes {listing(list(recipes))} raced in short pilots "
            f"under one rule, scored on up to {RACE_EPISODES} validation episodes."
        )
    for agent, one in tunings(results).items():
        if barred := one.pilots[one.chosen].short_sighted:
            yield (
                f"For {code(agent)}, {listing(barred)} could not win: the task's rewards come too "
                "late for so steep a discount."
            )
    if counts := sorted({len(one.pilots) for one in found} - {1}):
        tried = listing([str(count) for count in counts], "or")
        yield (
            f"Each agent on a task tried the same number of settings ({tried}), "
            "in one full run each, and took the best on validation episodes."
        )
    yield "Pilots had a training seed of their own, and the runs started afresh."


def tables(results: Results) -> Iterator[Block]:
    """What each agent's pilots tried and picked; and what the recipes stand for."""
    found, rows, recipes = tunings(results), [], defaultdict(list)
    for agent, tuning in found.items():
        for place, pilot in enumerate(tuning.pilots):
            picked = "picked" * (place == tuning.chosen and len(tuning.pilots) > 1)
            cells = [_text(pilot.values), pilot.recipe or "", _scores(pilot), f"{pilot.steps:,}"]
            rows.append([agent * (not place), *cells, picked])
            if pilot.recipe:
                recipes[pilot.recipe, _text(pilot.recipes[pilot.recipe])].append(agent)
    header = ["agent", "tried", "recipe", "validation", "steps", ""]
    shown = [i for i in range(len(header)) if any(row[i] for row in rows)]
    if rows:
        caption = (
            f"Tuning: {counted(len(rows), 'pilot')}, which saw no test episode. In a race, each "
            "recipe's return is that of its last round."
        )
        cells_shown = [[row[i] for i in shown] for row in rows]
        wide = (shown.index(3),) if 3 in shown else ()
        yield blocks.table("tuning", caption, [header[i] for i in shown], cells_shown, wide)
    if recipes:
        caption = "The settings of the recipes that were picked. One that the study writes is kept."
        rows = [[*key, ", ".join(dict.fromkeys(own))] for key, own in sorted(recipes.items())]
        yield blocks.table("recipes", caption, ["recipe", "settings", "agents"], rows, (1, 2))


def _text(settings: Point) -> str:
    return settings_text({key.removeprefix("training."): value for key, value in settings.items()})


def _scores(pilot: Pilot) -> str:
    if pilot.best:
        scores = pilot.best.by_name().items()
        text = ", ".join(f"{name} {number(one)}" for name, one in scores if one is not None)
        return f"{text}, before it diverged" if pilot.diverged else text
    last = {name: heats[-1].mean for name, heats in pilot.race.items()}
    return ", ".join(f"{k} {'diverged' if one is None else number(one)}" for k, one in last.items())
