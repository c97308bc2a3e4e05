"""How to read each figure. Captions lie apart from figures, so that an edit redraws nothing."""

from lesion.experiments.analysis import MARKS
from lesion.results.indexes import FigureEntry, Still
from lesion.results.study import Results
from lesion.results.wording import capitalised, code, listing


def caption(figure: FigureEntry, results: Results) -> str:
    """A name in `backticks` is to be set as code."""
    floor = "a cue-blind policy" if results.cue_blind else "a random policy"
    floor = "the task's trivial baseline" if results.has_shortcut else floor
    guide = f"The dashed line is {floor}. {MARKS}"
    match figure.kind:
        case "task":
            return "A random policy in one test episode, as the task draws it for people."
        case "learning":
            return (
                f"Learning curves, a line per run: {figure.metrics[0]} on validation episodes "
                "(solid) and in training (faint), both with the task's options for training. "
                "A star is the selected checkpoint."
                + " Dotted lines end the stages of the curriculum."
                * figure.staged
            )
        case "comparison":
            return (
                f"Each agent's test {figure.metrics[0]}, how much of its lead it owes to its "
                f"memory, and its memory horizon. The dashed line is the best trivial policy. "
                + MARKS
            )
        case "aggregates":
            return (
                "Aggregates over tasks (Agarwal et al., 2021), with 95% stratified bootstrap "
                "intervals, not corrected for the number of agents. A hollow mark is the agent "
                "wiped at every step. The agent that beats the others most often was picked on "
                "these same runs."
            )
        case "effects":
            return f"Test {listing(figure.metrics)} under each condition. {guide}"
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
    own = results.labels.get(figure.analysis)
    return f"{capitalised(own)}. {figure.caption}" if own else figure.caption


def replay_caption(study: str, shown: Still) -> str:
    """That of its still."""
    level = f" ({shown.level})" if shown.level else ""
    parted = shown.first_difference is not None
    parts = ", and the dashed one the first differing action" if parted else ""
    lines = f" The solid line is the first edit{parts}." if shown.heat else ""
    return (
        f"Step {shown.step} of the replay {code(f'replays/{study}/replay.html')}: episode "
        f"{shown.episode} of {code(shown.agent)}, run {shown.run}, without and with "
        f"{code(shown.condition)}{level}.{lines} The case is "
        "picked, not typical: the most harmful intervention, in the first episode that it spoils, "
        "if it spoils any."
    ) + f" The ring is {shown.ring}." * bool(shown.ring)
