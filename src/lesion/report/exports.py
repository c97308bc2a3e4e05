"""The report's tables as CSV and LaTeX files, and its headline numbers for `dvc metrics`."""

import csv
import re
from pathlib import Path
from typing import Any

from lesion.report.blocks import Block
from lesion.report.results import Results

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\\": r"\textbackslash{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"},
    **{"−": "$-$", "σ": r"$\sigma$", "†": r"\dag{}", "\u00a0": "~", "\n": " ", "*": "{*}"},
}


def export_table(table: Block, folder: Path) -> None:
    lines = [table["header"], *table["rows"]]
    with (folder / f"{table['name']}.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([map(_csv_cell, line) for line in lines])
    header, *rows = (" & ".join(map(latex, line)) + r" \\" for line in lines)
    start = rf"\begin{{tabular}}{{{'l' * len(table['header'])}}}"
    text = [start, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""]
    (folder / f"{table['name']}.tex").write_text("\n".join(text), encoding="utf-8")


def latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in text)


def metrics(results: Results) -> dict[str, Any]:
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
        "claims_supported": int((claims["verdict"] == "supported").sum()),
    }


def _csv_cell(text: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    plain = re.sub(r"\s", " ", text)
    return f"'{plain}" if plain.lstrip().startswith(("=", "+", "-", "@")) else plain
