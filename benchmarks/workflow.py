"""Times the workflow: `python benchmarks/workflow.py PRESET [STUDY,…]`, in a project folder.

It runs what is out of date, so start without results. CPU time and memory come from the jobs' logs.
"""

import re
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float
    """Of Snakemake, its shells and the fork server; the forked jobs are not its children."""
    output: str


def snakemake(folder: Path, *arguments: str) -> Timing:
    start, before = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-P", "-m", "snakemake", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return Timing(time.monotonic() - start, cpu, done.stdout + done.stderr)


def job_costs(logs: Path) -> pd.DataFrame:
    rows = []
    for path in logs.rglob("*.log"):
        text, parts = path.read_text(), path.relative_to(logs).with_suffix("").parts
        started = re.search(r"started \(([\d.]+) s", text)
        if done := re.search(r"done \(([\d.]+) s of CPU, ([\d,]+) MB", text):
            costs = (
                float(started[1] if started else 0),
                float(done[1]),
                int(done[2].replace(",", "")),
            )
            rows.append([parts[0], parts[:2][-1], *costs])
    return pd.DataFrame(rows, columns=["study", "rule", "starting", "cpu", "mb"])


def summary(jobs: pd.DataFrame, by: str) -> str:
    columns = {"jobs": ("cpu", "size"), "cpu": ("cpu", "sum"), "longest": ("cpu", "max")}
    return jobs.groupby(by).agg(**columns, mb=("mb", "max")).to_string()


if __name__ == "__main__":
    preset, *studies = sys.argv[1:]
    config = [f"preset={preset}", *(f"studies={names}" for names in studies)]
    run = snakemake(Path(), "--cores", "2", "report", "--config", *config)
    jobs = job_costs(Path("logs", preset))
    total, overhead = run.cpu + jobs["cpu"].sum(), run.cpu + jobs["starting"].sum()
    print(summary(jobs, "study"), summary(jobs, "rule"), sep="\n\n")
    print(f"\n{run.wall:.0f} s on the clock, {total:.0f} s of CPU.")
    print(f"Snakemake, starting processes and importing: {overhead / total:.1%} of that.")
