"""Judges drawn tasks and agents of known truth: `python benchmarks/verdicts.py [DRAWS [FIRST]]`.

It lists each verdict that is not right, prints the counts, and exits 1 if any is wrong or fewer
than 90% are decided.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/gallery"))
from known import QUESTIONS, draw, judge, mark

MARKS = ["right", "wrong", "undecided"]


def marks(number: int) -> list[dict[str, object]]:
    rows = []
    with threadpool_limits(1):
        judged = judge(draw(number))
    for question, (true, row) in judged.items():
        result = mark(true, row["verdict"])
        # Its `no` takes a stateless agent, which no draw has.
        if result == "undecided" and question == "memoryless-suffices" and not true:
            continue
        if result != "right":
            print(f"draw {number}, {question}: {result}. {row['note']}", flush=True)
        rows.append({"question": question, "mark": result, "true": true, "said": row["verdict"]})
    return rows


def main(draws: int = 200, first: int = 0) -> int:
    with ProcessPoolExecutor() as pool:
        found = pool.map(marks, range(first, first + draws))
        table = pd.DataFrame([row for rows in found for row in rows])
    counts = pd.crosstab(table["question"], table["mark"])
    counts = counts.reindex(index=list(QUESTIONS), columns=MARKS, fill_value=0)
    counts.loc["all"] = counts.sum()
    decided, absent = (table["mark"] != "undecided").mean(), table[~table["true"]]
    print(f"\n{counts}\n\n{decided:.1%} decided.")
    print(f"With no true effect: {(absent['said'] == 'yes').sum()} yes in {len(absent)} verdicts.")
    return int(counts.loc["all", "wrong"] > 0 or decided < 0.9)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
