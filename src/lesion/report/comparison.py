"""The table that compares agents over tasks or swept settings.

IQM is the interquartile mean of an agent's scores over tasks.
"""

from collections.abc import Iterator

from lesion.questions.comparison.table import HORIZON, IQM, OWED, SCORE
from lesion.questions.comparison.text import OWED_SHARE, Compared
from lesion.report import blocks
from lesion.report.blocks import Block
from lesion.results.indexes import numbered
from lesion.results.wording import as_given, code, listing, with_interval
from lesion.study import metrics
from lesion.study.comparison import RANDOM, Comparison

_TASKS_PER_TABLE = 4


def comparison_tables(compared: Compared, settings: Comparison) -> Iterator[Block]:
    """Yields tables of agents by tasks. Each holds a few tasks, and the last their aggregate."""
    averaged = len(compared.tasks) > 1 and bool(compared.rows(IQM)["estimate"].notna().any())
    caption = (
        f"Test {compared.metric.label} on each task. Owed to memory is the share of an agent's "
        "lead over the best trivial policy that a wipe at every step takes away; above 100% "
        "it then does worse than that policy. Wipes that are a horizon apart cost half as "
        "much. Neither is given where there is no clear lead."
    )
    if averaged:
        caption += f" IQM is the interquartile mean{_scale_text(settings)}."
    for index, start in enumerate(range(0, len(compared.tasks), _TASKS_PER_TABLE)):
        tasks = compared.tasks[start : start + _TASKS_PER_TABLE]
        with_iqm = averaged and tasks[-1] == compared.tasks[-1]
        header = ["agent", "", *(task or "the task" for task in tasks)]
        if with_iqm:
            header.append("IQM")
        rows = [row for agent in compared.agents for row in _rows(compared, agent, tasks, with_iqm)]
        yield blocks.table(numbered("comparison", index), caption, header, rows)


def _rows(compared: Compared, agent: str, tasks: list[str], with_iqm: bool) -> Iterator[list[str]]:
    """Yields an agent's score, and each measure of its memory that it has on some task."""
    measures = {SCORE: compared.metric, OWED: OWED_SHARE, HORIZON: metrics.HORIZON}
    for measure, metric in measures.items():
        estimates = [compared.row(measure, agent=agent, task=task) for task in tasks]
        if measure != SCORE and not any(row and row.runs for row in estimates):
            continue
        cells = [with_interval(row, metric) if row else "" for row in estimates]
        if with_iqm:
            iqm = compared.row(IQM, agent=agent) if measure == SCORE else None
            cells.append(with_interval(iqm, compared.scale) if iqm else "")
        yield [agent if measure == SCORE else "", metric.label, *cells]


def _scale_text(settings: Comparison) -> str:
    """Returns the caption's clause on how scores are scaled to 0 and 1; empty if they are not."""

    def span(low: float | str, high: float) -> str:
        start = "a random policy's score" if low == RANDOM else as_given(float(low))
        return f"from {start} to {as_given(high)}"

    ends = settings.normalize
    if isinstance(ends, dict):
        spans = listing([f"{span(*pair)} on {code(task)}" for task, pair in ends.items()])
        return f", on a scale of 0 to 1 that runs {spans}"
    return f", on a scale of 0 to 1 that runs {span(*ends)}" if ends else ""
