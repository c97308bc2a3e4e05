"""The report's tables as files, and `metrics.json`."""

import csv
import re
from pathlib import Path

from lesion.report.blocks import Block
from lesion.report.latex import tabular
from lesion.results.csv_files import as_text
from lesion.results.study import Results
from lesion.results.wording import plain
from lesion.study.claims import Status


def export_table(table: Block, folder: Path) -> None:
    """Writes a table as `<name>.csv` and `<name>.tex`."""
    with (folder / f"{table['name']}.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [as_text(re.sub(r"\s", " ", plain(cell))) for cell in line]
            for line in [table["header"], *table["rows"]]
        )
    (folder / f"{table['name']}.tex").write_text(tabular(table), encoding="utf-8")


def metrics(results: Results) -> dict[str, object]:
    """Returns a study's part of `metrics.json`: its control's scores, and its claims."""
    control = results.find(source="control")
    claims = results.table("claims")
    return {
        "agents": {
            agent: dict(zip(rows["metric"], rows["estimate"], strict=True))
            for agent, rows in control.groupby("agent", sort=False)
        },
        "claims": {
            row.claim: row.estimate for row in claims.dropna(subset="estimate").itertuples()
        },
        "claims_not_as_registered": {
            row.claim: row.standing
            for row in claims.itertuples()
            if row.standing != Status.REGISTERED
        },
        "claims_supported": int((claims["verdict"] == "supported").sum()),
    }
