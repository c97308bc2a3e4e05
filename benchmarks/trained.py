"""Trains networks on the tasks of families.py, and judges what lesion says of each:
`python benchmarks/trained.py FOLDER [FAMILY ...]`. The training is kept in FOLDER.

It lists each answer that is not right, prints the counts, and exits 1 if any is wrong or fewer than
90% are decided. A network that has not solved its task has no known truth, and is only listed.
"""

import json
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from itertools import cycle, product
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from families import FAMILIES, Family
from threadpoolctl import threadpool_limits

from lesion.pipeline.engine import run_inline
from lesion.pipeline.plan import Plan

MARKS = ["right", "wrong", "undecided"]
AGENTS = {
    "gru": {"memory": "gru", "width": 32, "horizon": 8, "gain": 3},
    "lstm": {"memory": "lstm", "width": 32, "horizon": 8, "gain": 3},
    "transformer": {"memory": "transformer", "width": 32, "window": 12},
    "stack": {"memory": "none", "width": 64},
}
SHARED = {"optimizer": "soap", "learning_rate": 7e-3, "decay": True, "checkpoints": 2}
TRAINING = {
    "ppo": {"steps": 16_000, "batch_size": 800, "epochs": 6, "minibatches": 1, "gamma": 0.5},
    "imitation": {"steps": 12_000, "episodes": 10, "epochs": 3, "minibatches": 1},
}
# Each agent by each method, and the two usual ones once more.
KINDS = [*product(AGENTS, TRAINING), ("gru", "imitation"), ("lstm", "imitation")]


class Network(NamedTuple):
    family: str
    size: int
    agent: str
    method: str
    seed: int

    @property
    def name(self) -> str:
        return "-".join(map(str, self))

    def study(self) -> dict[str, object]:
        training = SHARED | TRAINING[self.method] | {"method": self.method}
        training["task"] = {"teaches": self.method == "imitation"}
        family = FAMILIES[self.family]
        channels = sorted({*family.needed, *family.unneeded})
        return {
            "task": {
                "id": "families:stacked" if self.agent == "stack" else "families:Task",
                "options": {"family": self.family, "size": self.size},
            },
            "splits": {"validation": [100_000, 100_200], "test": [200_000, 200_200]},
            "seeds": [self.seed],
            "training": training,
            "agents": {"it": AGENTS[self.agent]},
            "conditions": {
                "remembers": {"do": "swap", "during": "all", "into": "memory", "channel": channels}
            },
            "analyses": {},
        }


def networks(family: str) -> Iterator[Network]:
    sizes = FAMILIES[family].sizes
    for seed, (agent, method) in enumerate(KINDS):
        yield Network(family, sizes[(seed + seed // 2) % len(sizes)], agent, method, seed)


def examined(network: Network, folder: Path) -> dict[str, pd.DataFrame]:
    """Runs the network's study, and returns its tables. It trains only if it has not yet."""
    (folder / "config/studies").mkdir(parents=True, exist_ok=True)
    (folder / "config/config.yaml").write_text("preset: quick\nstudies: [it]\n")
    (folder / "config/studies/it.yaml").write_text(json.dumps(network.study()))
    with chdir(folder), threadpool_limits(1):
        for job in Plan({}).graph.jobs.values():
            if job.rule != "train" or not Path(job.outputs["run"], "run.json").exists():
                files = run_inline(job, Path(), Path())
            if job.rule == "statistics":
                names = ("estimates", "verdicts", "reliance", "suffices")
                return {name: pd.read_csv(files[name], keep_default_na=False) for name in names}
    raise AssertionError("the plan has no statistics")


def answers(
    family: Family, size: int, tables: dict[str, pd.DataFrame]
) -> Iterator[tuple[str, object, bool | None]]:
    """Yields each question, what was said, and whether that is right; None if it is undecided."""
    history, verdicts = family.history(size), tables["verdicts"].set_index("question")["verdict"]

    def judged(said: str, truth: bool) -> bool | None:
        return (said == "yes") == truth if said in ("yes", "no") else None

    said = verdicts["needs-memory"]
    yield "needs-memory", said, judged(said, history > 0)
    said = verdicts["memoryless-suffices"]
    if not history or said == "yes":  # its `no` takes twins, which these tasks do not have
        yield "memoryless-suffices", said, judged(said, history == 0)
    said = tables["estimates"].query("metric == 'history'")["estimate"].item()
    yield "history", said, None if said == "" else history / 2 <= float(said) <= 2 * history
    remembers = tables["reliance"].set_index("level")["verdict"]
    for channel in sorted({*family.needed, *family.unneeded}):
        said = remembers.iloc[0] if len(remembers) == 1 else remembers[f"channel={channel}"]
        yield "remembers", f"{said} of channel {channel}", judged(said, channel in family.needed)
    # A machine is only an upper bound, so it counts where one is found.
    for states in tables["suffices"].query("kind == 'machine' and verdict == 'yes'")["size"]:
        yield "machine", f"{states} states", float(states) >= family.states(size)


def marks(network: Network, folder: Path) -> list[dict[str, object]]:
    family, tables = FAMILIES[network.family], examined(network, folder / network.name)
    control = tables["estimates"].query("condition == 'control' and metric == 'return'")
    score = float(control["estimate"].item())
    if score < family.solved:
        print(f"{network.name}: not solved, with a return of {score:.2f}", flush=True)
        return []
    rows = []
    for question, said, right in answers(family, network.size, tables):
        mark = {True: "right", False: "wrong", None: "undecided"}[right]
        if mark != "right":
            print(f"{network.name}, {question}: {mark}. It said {said}", flush=True)
        about = {"network": network.name, "held_out": family.held_out}
        rows.append({**about, "question": question, "mark": mark})
    return rows


def main(folder: str, *families: str) -> int:
    chosen = [network for family in families or FAMILIES for network in networks(family)]
    with ProcessPoolExecutor() as pool:
        found = pool.map(marks, chosen, cycle([Path(folder).resolve()]))
        table = pd.DataFrame([row for rows in found for row in rows])
    sound = True
    for held_out, rows in table.groupby("held_out"):
        counts = pd.crosstab(rows["question"], rows["mark"]).reindex(columns=MARKS, fill_value=0)
        counts.loc["all"] = counts.sum()
        decided = (rows["mark"] != "undecided").mean()
        which = "written after the method was frozen" if held_out else "that it was developed on"
        print(f"\n{rows['network'].nunique()} networks of the families {which}:")
        print(f"{counts}\n{decided:.1%} decided.")
        sound &= counts.loc["all", "wrong"] == 0 and decided >= 0.9
    return int(not sound)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
