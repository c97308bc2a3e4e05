"""CSV files that are safe to open in a spreadsheet, which would run a label such as `=1+1`."""

import re
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

# The columns that hold numbers in every table.
_NUMBERS = {
    *("estimate", "low", "high", "value", "runs", "run", "episodes", "missing", "p_adjusted"),
    *("runs_holding", "holding_low", "holding_high", "untrained_estimate"),
    *("published", "published_low", "published_high"),
}
# In a table with a column `level`, a swept setting may have one of these names.
_FURTHER_NUMBERS = {
    *("lag", "gradient", "gradient_low", "gradient_high", "unit", "rank", "effect"),
    *("r2", "r2_observation", "untrained", "shuffled", "threshold"),
    *("size", "all_runs_estimate", "all_runs_low", "all_runs_high"),
}
_FORMULA = re.compile(r"\s*[=+@'-]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?(e[+-]?\d+)?")


def as_text(cell: Any) -> Any:
    """Puts an apostrophe before text that starts like a formula, or with an apostrophe."""
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Writes numbers to six digits, and text as `as_text` gives it."""
    texts = table.select_dtypes(exclude=["number", "bool"])
    safe = table.assign(**{name: texts[name].map(as_text) for name in texts})
    safe = safe.replace("\r", " ", regex=True).rename(columns=as_text)
    safe.to_csv(path, index=False, float_format="%.6g", lineterminator="\n")


def read_csv(path: Path | BinaryIO) -> pd.DataFrame:
    """Reads what `write_csv` wrote. Only known columns hold numbers, so that an agent called `NA`
    or `1` keeps its name."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    numbers = _NUMBERS if "level" in table else _NUMBERS | _FURTHER_NUMBERS
    if list(table)[2:3] == ["step"]:  # the tables over training
        numbers = numbers | {"step"}
    for name, cells in table.items():
        if name == "slight":
            table[name] = cells == "True"
        elif name in numbers:
            table[name] = pd.to_numeric(cells)
        else:
            table[name] = cells.str.removeprefix("'")
    return table
