"""`make bench`: lesion beside its peers, on one thread, in CPU time. See docs/speed.md.

Name pairs to run only those. The dry run needs a finished `quick`.
"""

import os
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

import pairs
import solving

from lesion.heap import keep_freed_memory
from workflow import snakemake

ROUNDS = 3


def dry_run(seed: int) -> pairs.Pair:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "Snakefile").write_text('rule one:\n    output: "a"\n    shell: "touch a"\n')
        theirs = snakemake(Path(folder), "--dry-run").cpu
    ours = snakemake(Path(__file__).parents[1], "--dry-run", "report")
    if "Nothing to be done" not in ours.output:
        sys.exit("The dry run is timed on finished results: run `make report` first.")
    return ours.cpu, theirs


PAIRS = {
    "tmaze": pairs.tmaze,
    "tmaze-minigrid": pairs.tmaze_in_minigrid,
    "popgym": pairs.popgym,
    **{f"solve-{name}": partial(solving.solve, name) for name in solving.TASKS},
    "seal": pairs.seal,
    "conditions": pairs.conditions,
    "dry-run": dry_run,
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
