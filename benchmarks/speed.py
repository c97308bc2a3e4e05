"""`make bench`: lesion beside its peers, on one thread, in CPU time. See docs/speed.md.

Name pairs to run only those.
"""

import os
import statistics
import sys
from functools import partial

os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

import pairs
import solving

from lesion.heap import keep_freed_memory

ROUNDS = 5


PAIRS = {
    "tmaze": pairs.tmaze,
    "tmaze-minigrid": pairs.tmaze_in_minigrid,
    "popgym": pairs.popgym,
    **{f"solve-{name}": partial(solving.solve, name) for name in solving.TASKS},
    "seal": pairs.seal,
    "conditions": pairs.conditions,
}


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


if __name__ == "__main__":
    keep_freed_memory()  # as in a job; both sides get it
    print("| Pair | lesion, s | Other, s | Other ÷ lesion |\n|---|---|---|---|")
    for name in sys.argv[1:] or PAIRS:
        ours, theirs = zip(*map(PAIRS[name], range(ROUNDS)), strict=True)
        ratios = [other / own for own, other in zip(ours, theirs, strict=True)]
        print("|", " | ".join([name, *map(spread, (ours, theirs, ratios))]), "|", flush=True)
