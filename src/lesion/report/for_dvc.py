"""What `dvc metrics`, `dvc exp show` and `dvc plots` show of a report."""

from collections.abc import Mapping

import pandas as pd

from lesion.questions.needs_memory import NEEDS_MEMORY
from lesion.results.study import Results
from lesion.results.wording import plain
from lesion.study.conditions import CONTROL
from lesion.study.model import Study

_MOST_AGENTS = 3  # whose scores are among a study's headline figures


def headline(study: Study, results: Results, is_alone: bool) -> dict[str, object]:
    """Returns a study's few figures: its leading claim's estimate, and how many claims are
    supported. One that `is_alone` in its report, or has no claims, also gives its first agents'
    scores."""
    figures: dict[str, object] = {}
    if is_alone or not study.claims:
        scores = results.find(source=CONTROL, metric=results.headline)[:_MOST_AGENTS]
        figures[results.headline] = dict(zip(scores["agent"], scores["estimate"], strict=True))
    if is_alone:
        effects = [(f.agent, f.effect.estimate) for f in results.findings(NEEDS_MEMORY) if f.effect]
        figures["lost_without_memory"] = dict(effects[:_MOST_AGENTS])
    if study.claims:
        claims = results.table("claims").set_index("claim")
        leading = next(iter(study.report.answer or study.claims))
        figures |= claims.loc[[leading], "estimate"].dropna().to_dict()
        figures["claims_supported"] = int((claims["verdict"] == "supported").sum())
    return figures


def learning_curves(studies: Mapping[str, Results]) -> pd.DataFrame:
    """Returns each run's validation score at each of its checkpoints."""
    rows = [
        [name, agent, seed, steps, results.headline, checkpoint.by_name()[results.headline] or 0]
        for name, results in studies.items()
        for agent, locks in results.locks.items()
        for seed, lock in locks.items()
        for steps, checkpoint in lock.by_step.items()
    ]
    return pd.DataFrame(rows, columns=["study", "agent", "run", "step", "metric", "score"])


def effects(studies: Mapping[str, Results]) -> pd.DataFrame:
    """Returns each agent's test score untouched, and under each level of each condition."""
    rows = [
        [
            name,
            row.agent,
            plain(f"{row.source} {row.level}").strip(),
            row.metric,
            row.estimate,
            row.low,
            row.high,
        ]
        for name, results in studies.items()
        for row in results.find(metric=results.headline).itertuples()
        if row.source in results.experiments("condition")
    ]
    columns = ["study", "agent", "condition", "metric", "score", "low", "high"]
    return pd.DataFrame(rows, columns=columns)
