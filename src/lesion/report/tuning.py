"""Discloses how settings were picked by pilots.

A recipe is a ready set of training settings. In a race, the recipes train in short rounds and are
compared on validation episodes.
"""

from collections import defaultdict
from collections.abc import Iterator

from lesion.report import blocks
from lesion.report.blocks import Block
from lesion.results.study import Results
from lesion.results.wording import code, counted, listing, number, settings_text
from lesion.study.conditions import Point
from lesion.training.tuning import RACE_EPISODES, Pilot, Tuning


def protocol(results: Results) -> Iterator[str]:
    """Yields the sentences for the methods paragraph, if there were pilots."""
    tunings = _tunings(results)
    if not tunings:
        return
    recipes = [name for tuning in tunings.values() for name in tuning.pilots[0].race]
    if recipes := list(dict.fromkeys(recipes)):
        yield (
            f"For each agent and task, the recipes {listing(recipes)} raced in "
            f"short pilots under one rule, scored on up to {RACE_EPISODES} validation episodes."
        )
    for agent, tuning in tunings.items():
        if barred := tuning.pilots[tuning.chosen].short_sighted:
            yield (
                f"For {code(agent)}, {listing(barred)} could not win: the task's rewards come too "
                "late for so steep a discount."
            )
    if counts := sorted({len(tuning.pilots) for tuning in tunings.values()} - {1}):
        tried = listing([str(count) for count in counts], "or")
        yield (
            f"Each agent on a task tried the same number of settings ({tried}), "
            "in one full run each, and took the best on validation episodes."
        )
    yield "Pilots had a training seed of their own, and the runs started afresh."


def tables(results: Results) -> Iterator[Block]:
    """Yields the table of what each agent's pilots tried, and that of the recipes that won."""
    rows, agents_by_recipe = [], defaultdict(list)
    for agent, tuning in _tunings(results).items():
        for place, pilot in enumerate(tuning.pilots):
            picked = place == tuning.chosen and len(tuning.pilots) > 1
            cells = [_text(pilot.values), pilot.recipe or "", _scores(pilot), f"{pilot.steps:,}"]
            rows.append([agent if place == 0 else "", *cells, "picked" if picked else ""])
            if pilot.recipe:
                agents_by_recipe[pilot.recipe, _text(pilot.recipes[pilot.recipe])].append(agent)
    if rows:
        yield _pilots_table(rows)
    if agents_by_recipe:
        caption = "The settings of the recipes that were picked. One that the study writes is kept."
        rows = [
            [recipe, settings, ", ".join(dict.fromkeys(agents))]
            for (recipe, settings), agents in sorted(agents_by_recipe.items())
        ]
        yield blocks.table("recipes", caption, ["recipe", "settings", "agents"], rows, wide=(1, 2))


def _tunings(results: Results) -> dict[str, Tuning]:
    """Returns the record of the pilots of each agent that had any. Its runs all share it."""
    first = {agent: next(iter(runs.values())) for agent, runs in results.locks.items()}
    return {agent: lock.tuning for agent, lock in first.items() if lock.tuning}


def _pilots_table(rows: list[list[str]]) -> Block:
    """Returns the table of pilots, without the columns that are empty in every row."""
    columns = ["agent", "tried", "recipe", "validation", "steps", ""]
    kept = [place for place in range(len(columns)) if any(row[place] for row in rows)]
    header = [columns[place] for place in kept]
    caption = (
        f"Tuning: {counted(len(rows), 'pilot')}, which saw no test episode. In a race, each "
        "recipe's return is that of its last round."
    )
    wide = (header.index("validation"),) if "validation" in header else ()
    return blocks.table("tuning", caption, header, [[row[i] for i in kept] for row in rows], wide)


def _text(settings: Point) -> str:
    return settings_text({key.removeprefix("training."): value for key, value in settings.items()})


def _scores(pilot: Pilot) -> str:
    """Gives a full pilot's best validation scores, or for a race each recipe's last return."""
    if pilot.best:
        scores = pilot.best.by_name().items()
        text = ", ".join(f"{name} {number(score)}" for name, score in scores if score is not None)
        return f"{text}, before it diverged" if pilot.diverged else text
    last = {recipe: rounds[-1].mean for recipe, rounds in pilot.race.items()}
    return ", ".join(f"{r} {'diverged' if x is None else number(x)}" for r, x in last.items())
