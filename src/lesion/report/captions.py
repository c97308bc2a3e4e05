"""The figures' captions. They live apart from the drawing, so editing one redraws nothing."""

from typing import Any

from lesion.experiments import battery
from lesion.report.results import Results
from lesion.report.wording import code, listing
from lesion.study.model import Study

_MARKS = "Bars are 95% intervals, and each small dot is a run."
_ANALYSES = {
    "probe": (
        "A linear probe reads the cue from the site {site}, as it is at each point of the episode. "
        "It is fitted on validation episodes; the panels show its balanced accuracy on test "
        "episodes, and that of any baseline: the probe on shuffled labels, and on the "
        "untrained network. A readable cue need not be a used one."
        f" {_MARKS}"
    ),
    "failures": (
        "Each run's test episodes, by cue. A wrong choice is of Type I if a probe reads the cue "
        "from the site {site} in both the episode and its twin, and else of Type II."
    ),
    "signature": (
        "Attribution beside causal effect, for each solved run. Left: each source's share of the "
        "difference Δr between twins' retrievals; the two sum to 100%. Right: the choices that "
        "flip when that source alone comes from the twin, at the old norm."
    ),
    "field": (
        "The policy's mean step in each cell, for the first run, without and with the cheese "
        "(orange), and below their difference, at half scale. Bottom left: the length of that "
        f"difference by distance, over many cheese places. {_MARKS}"
    ),
    "top-k": (
        "Probes for the target {target} in {mazes} mazes, on each layer's k most correlated units, "
        "scored at positions that they were not fitted on; then the same on shuffled labels and on "
        "the untrained network. Lines are means over runs, with 95% intervals, cut at the panel's "
        "edge. A hollow mark is a layer with fewer than k units, all of which are used. Right: "
        "where the probe errs, as a share of scenes or, for a distance, in cells."
    ),
    "difference": (
        "How much the cheese changes each layer, ‖with − without‖ / √size, as the mouse moves away "
        "from it through an empty maze; the mean over runs, on a square-root scale."
    ),
    "forks": (
        "At junctions where the ways to the cheese and to the top-right corner part: the cheese's "
        "share of the two moves' probability, by distance from it (the last holds all beyond); the "
        f"same with the cheese's position controlled; and with the cheese removed. {_MARKS}"
    ),
    "attention": (
        "Where the retrieval attends at the decision, over heads and episodes. Bars are the mean "
        "over runs, and each line is one run."
    ),
}


def caption(figure: dict[str, Any], results: Results, study: Study) -> str:
    floor = "a cue-blind policy" if results.cue_blind else "a random policy"
    guide = f"The dashed line is {floor}. {_MARKS}"
    match figure["kind"]:
        case "task":
            return "A random policy in one test episode, as the task draws it for people."
        case "learning":
            return (
                f"Learning curves, a line per run: {figure['metric']} on validation episodes "
                "(solid) and in training (faint). A star is the selected checkpoint."
            )
        case "effects":
            return f"Test {listing(figure['metrics'])} under each unswept condition. {guide}"
        case "choices":
            return (
                "The probability that the agent gives the correct action at its first decision, "
                f"among the possible answers, for each cue. {guide}"
            )
        case "sweeps":
            shown = listing(figure["metrics"])
            return (
                f"Test {shown} along each sweep. Levels are spaced evenly, and count only the "
                f"episodes that reach the edit. {guide}"
            )
    return _analysis(figure["analysis"], study)


def replay_caption(study: str, shown: dict[str, Any]) -> str:
    level = f" ({shown['level']})" if shown["level"] else ""
    parts = (
        ""
        if shown["first_difference"] is None
        else ", and the dashed one the first differing action"
    )
    lines = f" The solid line is the first edit{parts}." if shown["heat"] else ""
    return (
        f"Step {shown['step']} of the replay {code(f'replays/{study}/replay.html')}: episode "
        f"{shown['episode']} of {code(shown['agent'])}, run {shown['run']}, without and with "
        f"{code(shown['condition'])}{level}.{lines} The case is "
        "picked, not typical: the most harmful intervention, in the first episode that it spoils, "
        "if it spoils any. The task is shown as it is, before any edit of the observation."
    )


def _analysis(name: str, study: Study) -> str:
    written = (study.analyses or {}).get(name)
    settings = written.model_dump() if written else battery.STANDARD_ANALYSES[name]
    text = _ANALYSES.get(settings["do"], _MARKS).format(
        **{"site": "state", "target": "cheese", "mazes": "empty", **settings}
    )
    return f"The analysis {code(name)}. {text}"
