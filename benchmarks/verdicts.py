"""Judges drawn tasks and agents of known truth: `python benchmarks/verdicts.py [DRAWS [FIRST]]`.

It takes DRAWS of tests/gallery/known.py, and a quarter as many of contents.py. It lists each
verdict that is not right, prints the counts, and exits 1 if any is wrong or fewer than 90% are
decided.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/gallery"))
import contents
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


def content_marks(number: int) -> list[dict[str, object]]:
    with threadpool_limits(1):
        judged = list(contents.judge(contents.draw(number)))
    for question, about, result, said in judged:
        if result != "right":
            print(f"planted {number}, {question} {about}: {result}. {said}", flush=True)
    return [{"question": question, "mark": result} for question, _, result, _ in judged]


def report(table: pd.DataFrame, questions: tuple[str, ...]) -> bool:
    counts = pd.crosstab(table["question"], table["mark"])
    counts = counts.reindex(index=list(questions), columns=MARKS, fill_value=0)
    counts.loc["all"] = counts.sum()
    decided = (table["mark"] != "undecided").mean()
    print(f"\n{counts}\n\n{decided:.1%} decided.")
    return counts.loc["all", "wrong"] == 0 and decided >= 0.9


def main(draws: int = 200, first: int = 0) -> int:
    with ProcessPoolExecutor() as pool:
        found = pool.map(marks, range(first, first + draws))
        table = pd.DataFrame([row for rows in found for row in rows])
        found = pool.map(content_marks, range(first, first + draws // 4))
        planted = pd.DataFrame([row for rows in found for row in rows])
    sound, absent = report(table, QUESTIONS), table[~table["true"]]
    print(f"With no true effect: {(absent['said'] == 'yes').sum()} yes in {len(absent)} verdicts.")
    return int(not (report(planted, contents.QUESTIONS) and sound))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
