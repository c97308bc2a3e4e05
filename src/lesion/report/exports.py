"""The report's tables, methods and numbers as CSV and LaTeX, and its file for `dvc metrics`."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lesion.report.blocks import Block
from lesion.report.results import Results
from lesion.report.wording import number, unit
from lesion.stats.sheets import as_text
from lesion.study.metrics import Metric
from lesion.study.model import RESERVED_PREFIX

_SPECIAL = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\\": r"\textbackslash{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"},
    **{"−": "$-$", "σ": r"$\sigma$", "†": r"\dag{}", "\u00a0": "~", "*": "{*}"},
    **{"\n": " ", "\r": " ", "\ue000": r"\texttt{", "\ue001": "}"},
}
_DIGITS = "zero one two three four five six seven eight nine".split()


def export_table(table: Block, folder: Path) -> None:
    """Writes it as `<name>.csv` and `<name>.tex`."""
    with (folder / f"{table['name']}.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [as_text(re.sub(r"\s", " ", re.sub("[\ue000\ue001]", "", cell))) for cell in line]
            for line in [table["header"], *table["rows"]]
        )
    (folder / f"{table['name']}.tex").write_text(_tabular(table), encoding="utf-8")


def metrics(results: Results) -> dict[str, object]:
    """A study's part of `metrics.json`: its control's scores and its claims' estimates."""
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


def _latex(text: str) -> str:
    return "".join(_SPECIAL.get(character, character) for character in text)


def _tabular(table: Block) -> str:
    cells = [table["header"], *table["rows"]]
    header, *rows = (" & ".join(map(_latex, line)) + r" \\" for line in cells)
    start = rf"\begin{{tabular}}{{{'l' * len(table['header'])}}}"
    lines = [start, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def paragraphs(texts: dict[str, str]) -> str:
    """LaTeX paragraphs, each under its name."""
    return "\n".join(f"\\paragraph{{{_latex(k)}}} {_latex(text)}\n" for k, text in texts.items())


def macros(studies: dict[str, Results]) -> str:
    r"""`\lesionSealGruControlSuccess`, and the same with `Interval` at the end."""
    lines: dict[str, str] = {}
    for study, results in studies.items():
        for words, row, metric in _estimates(results):
            name = _macro_name([study, *words])
            while name in lines or f"{name}Interval" in lines:  # labels alike but for their signs
                name += "Again"
            value, low, high = (number(x, metric) for x in (row.estimate, row.low, row.high))
            lines[name] = _latex(value + unit(metric))
            lines[f"{name}Interval"] = _latex(f"[{low},\u00a0{high}]")
    return "".join(f"\\newcommand{{\\{name}}}{{{text}}}\n" for name, text in lines.items())


def _estimates(results: Results) -> Iterator[tuple[list[str], Any, Metric]]:
    for row in results.find().dropna(subset="estimate").itertuples():
        if not row.source.startswith(RESERVED_PREFIX):
            metric = results.metric(row.metric, row.source)
            yield [row.agent, row.source, row.level, row.metric], row, metric
    for row in results.table("verdicts").dropna(subset="estimate").itertuples():
        yield [row.agent, row.question], row, Metric("")
    for row in results.table("claims").dropna(subset="estimate").itertuples():
        yield ["claim", row.claim], row, Metric("")


def _macro_name(words: list[str]) -> str:
    """TeX takes only ASCII letters in a name, so digits are spelled out."""
    text = unicodedata.normalize("NFKD", " ".join(words)).encode("ascii", "ignore").decode()
    text = re.sub(r"(?<=\d)\.(?=\d)", " point ", text)
    text = re.sub(r"\d", lambda digit: f" {_DIGITS[int(digit[0])]} ", text)
    return "lesion" + "".join(word.capitalize() for word in re.findall("[A-Za-z]+", text))
