"""How often the aggregates' 95% intervals hold the truth, in 1,000 simulated studies each."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests/gallery"))

from suites import SUITES, coverage

MEASURES, RUNS = ("iqm", "mean", "median", "profile", "improvement"), (3, 5, 10)

if __name__ == "__main__":
    print("| Scores |", " | ".join(MEASURES), f"|\n|{'---|' * (len(MEASURES) + 1)}")
    for suite in SUITES:
        cells = (
            ", ".join(f"{100 * coverage(suite, m, n, 1000):.0f}" for n in RUNS) for m in MEASURES
        )
        print(f"| {suite} |", " | ".join(cells), "|", flush=True)
