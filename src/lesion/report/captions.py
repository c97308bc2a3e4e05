"""The figures' captions. They live apart from the drawing, so editing one redraws nothing."""

from lesion.experiments.analysis import MARKS
from lesion.report.results import FigureEntry, Results, Still
from lesion.report.wording import code, from_backticks, listing


def caption(figure: FigureEntry, results: Results) -> str:
    floor = "a cue-blind policy" if results.cue_blind else "a random policy"
    guide = f"The dashed line is {floor}. {MARKS}"
    match figure.kind:
        case "task":
            return "A random policy in one test episode, as the task draws it for people."
        case "learning":
            return (
                f"Learning curves, a line per run: {figure.metrics[0]} on validation episodes "
                "(solid) and in training (faint). A star is the selected checkpoint."
            )
        case "effects":
            return f"Test {listing(figure.metrics)} under each unswept condition. {guide}"
        case "choices":
            return (
                "The probability that the agent gives the correct action at its first decision, "
                f"among the possible answers, for each cue. {guide}"
            )
        case "sweeps":
            shown = listing(figure.metrics)
            return (
                f"Test {shown} along each sweep. Levels are spaced evenly, and count only the "
                f"episodes that reach the edit. {guide}"
            )
    return f"The analysis {code(figure.analysis)}. {from_backticks(figure.caption)}"


def replay_caption(study: str, shown: Still) -> str:
    level = f" ({shown.level})" if shown.level else ""
    parts = (
        "" if shown.first_difference is None else ", and the dashed one the first differing action"
    )
    lines = f" The solid line is the first edit{parts}." if shown.heat else ""
    return (
        f"Step {shown.step} of the replay {code(f'replays/{study}/replay.html')}: episode "
        f"{shown.episode} of {code(shown.agent)}, run {shown.run}, without and with "
        f"{code(shown.condition)}{level}.{lines} The case is "
        "picked, not typical: the most harmful intervention, in the first episode that it spoils, "
        "if it spoils any. The task is shown as it is, before any edit of the observation."
    )
