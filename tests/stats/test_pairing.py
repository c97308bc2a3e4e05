"""Which agents' runs are paired."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from builders import grouped, write_project

from lesion.pipeline.plan import Plan
from lesion.results.records import LevelRecord
from lesion.stats.harm import Contrast
from lesion.stats.measurements import Measurements
from lesion.stats.skill import Skill

SKILL = Skill(
    {"success": 0, "return": 0}, learned=True, lead=None, lead_over_random=None, can_fall=True
)


def test_only_the_same_files_or_the_same_training_are_one_origin(here):
    for name in ("x0", "x1", "y0", "y1"):
        Path(f"{name}.txt").write_text(name)
    Path("loaded.py").write_text(
        "from lesion.agents.random_policy import RandomPolicy\n"
        "def build(path, actions=2): return RandomPolicy(actions)\n"
    )
    study = """
        task: {id: CartPole-v1}
        agents:
          ours: {memory: gru}
          again: {memory: gru}
          slower: {memory: gru, training: {learning_rate: 1e-4}}
          x: {adapter: "loaded:build", load: "x?.txt"}
          y: {adapter: "loaded:build", load: "y?.txt"}
          x-left: {adapter: "loaded:build", load: "x?.txt", options: {actions: 1}}
    """
    write_project(here, it=study)
    assert Plan({}).studies[0].statistics.settings["origins"] == {"again": "ours", "x-left": "x"}


def verdict(best, rival, hidden=True):
    """On the rival's loss against the best. Each is success [run, episode]."""
    parts, levels = [], {}
    for agent, runs in (("best", best), ("rival", rival)):
        named = {"kind": "condition", "name": "control", "do": None, "level": ""}
        levels[agent] = [LevelRecord(**named, swept={}, settings={}, unavailable=None)]
        for run, success in enumerate(runs):
            key = {"agent": agent, "run": run, "condition": "control", "level": "", "cue": "a"}
            parts.append(pd.DataFrame({**key, "success": success, "cue_hidden": hidden}))
    measures = pa.table({key: pa.array([], pa.string()) for key in ("agent", "analysis", "level")})
    data = Measurements(grouped(pd.concat(parts).assign(paired=True)), measures, levels, {})
    keys = ("rival", "control", ""), ("best", "control", "")
    return Contrast(data, *keys, SKILL, 0.1).judge(gains_count=False).verdict


def test_a_rival_whose_runs_fail_by_the_same_numbers_is_not_shown_to_do_as_well():
    runs = np.repeat([[True], [False], [True], [True]], 400, axis=1)
    assert verdict(runs, runs) == "inconclusive"
    assert verdict(runs[[0, 2]], runs[[0, 2, 3]]) == "no"


def test_a_loss_where_the_cue_is_hidden_shows_between_unpaired_runs():
    hidden = np.arange(1000) < 40
    assert verdict(np.ones((3, 1000), bool), np.tile(~hidden, (2, 1)), hidden) == "yes"
