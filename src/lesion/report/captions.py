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
            return "One test episode, as the task draws it for people."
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
            return f"Test {figure['metric']} along each sweep; levels are spaced evenly. {guide}"
    return _analysis(figure["analysis"], study)


def replay_caption(study: str, shown: dict[str, Any]) -> str:
    level = f" ({shown['level']})" if shown["level"] else ""
    parts = (
        ""
        if shown["first_difference"] is None
        else ", and the dashed one the first differing action"
    )
    return (
        f"Step {shown['step']} of the replay {code(f'replays/{study}/replay.html')}: episode "
        f"{shown['episode']} of {code(shown['agent'])}, run {shown['run']}, without and with "
        f"{code(shown['condition'])}{level}. The solid line is the first edit{parts}. The case is "
        "picked, not typical: the most harmful intervention, in the first episode that it spoils, "
        "if it spoils any."
    )


def _analysis(name: str, study: Study) -> str:
    written = (study.analyses or {}).get(name)
    settings = written.model_dump() if written else battery.STANDARD_ANALYSES[name]
    text = _ANALYSES.get(settings["do"], _MARKS).format(site=settings.get("site", "state"))
    return f"The analysis {code(name)}. {text}"
