"""Small real objects for tests: tasks, networks, labs and whole studies run in this process."""

import tempfile
from pathlib import Path
from textwrap import dedent

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from pypdf import PdfReader

from lesion.agents.actor_critic import Network
from lesion.agents.config import NetworkConfig
from lesion.agents.network_agent import NetworkAgent
from lesion.experiments.lab import Lab
from lesion.experiments.runner import ExperimentRunner
from lesion.pipeline.engine.launch.worker import run_inline
from lesion.pipeline.engine.receipts import input_hashes, write_receipt
from lesion.pipeline.engine.usage import Used
from lesion.pipeline.plan import Plan
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.selector import ActionSelector
from lesion.study.agents import AgentSettings
from lesion.study.conditions import Condition
from lesion.study.task import TaskSettings
from lesion.tables import Groups, write_groups
from lesion.tasks.gymnasium_adapter import GymnasiumTask
from lesion.tasks.instances import Instances
from lesion.tasks.make import make_task

ROOT = Path(__file__).parents[1]
_SCRATCH = tempfile.TemporaryDirectory()
SEAL = "lesion/Seal-v0"


def task(task_id=SEAL, **options):
    return make_task(TaskSettings(id=task_id, options=options))


def gymnasium_task(make, metrics=()):
    return GymnasiumTask(Instances(make), metrics)


def network(on, memory="gru", width=16, **options):
    torch.manual_seed(0)
    return Network(NetworkConfig.of(AgentSettings(memory=memory, width=width, **options), on))


def runner(on, memory="gru", sampled=False, **options):
    agent = NetworkAgent(network(on, memory, **options), on)
    return Runner(on, agent, 1000, ActionSelector(sampled, ("test",)))


def schedule(on, count, first=0):
    return Schedule.balanced(on, range(first, first + count))


def lab(make_agent, task_id=SEAL, episodes=100, run=0, sampled=False, **options):
    splits = {"validation": range(1000, 1000 + episodes), "test": range(2000, 2000 + episodes)}
    settings = TaskSettings(id=task_id, options=options)
    return Lab(lambda _, on: make_agent(on), settings, splits, run, sampled)


def examine(in_lab, **condition):
    """The episodes of one condition, and the reasons for its levels that are n/a."""
    experiments = ExperimentRunner(in_lab, lambda text: None)
    experiments.run_control()
    experiments.run_condition("it", Condition.parse(condition))
    episodes = pa.concat_tables(experiments.played.values(), promote_options="default")
    episodes = episodes.to_pandas().query("condition == 'it'")
    return episodes, [level.unavailable for level in experiments.levels[1:]]


def write_project(folder, preset="quick", **studies):
    (folder / "config/studies").mkdir(parents=True, exist_ok=True)
    (folder / "config/config.yaml").write_text(
        f"preset: {preset}\nstudies: [{', '.join(studies)}]\n"
    )
    for name, text in studies.items():
        (folder / f"config/studies/{name}.yaml").write_text(dedent(text), encoding="utf-8")


def run_steps(text, until="claims", **others):
    """Plan a study in the working folder and call its real steps in order, without Snakemake."""
    write_project(Path(), it=text, **others)
    for job in Plan({}).graph.jobs.values():
        run_inline(job, Path(), Path())
        write_receipt(
            job,
            input_hashes(job),
            Used({}, {}),
            {p: Path(p) for p in job.outputs.values()},
            Path(job.receipt),
        )
        if job.rule == until:
            return Path("results/quick/it")
    raise AssertionError(f"no job of the rule {until}")


def assert_resumes(train):
    """`train(name, tell)` gives the same files if it is stopped halfway and called again."""

    def stop_late(text):
        if text.startswith("5"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("broken", stop_late)
    told = []
    assert train("broken", told.append) == train("whole", lambda _: None)
    assert told[0].startswith("resuming")


def read(folder, name):
    return pd.read_csv(folder / f"{name}.csv", keep_default_na=False, na_values=[""])


def verdicts(folder):
    table = read(folder, "verdicts").fillna({"agent": ""})
    return {agent: list(rows["verdict"]) for agent, rows in table.groupby("agent", sort=False)}


def pdf_text(path="reports/quick/report.pdf"):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(path).pages).split())


def grouped(episodes):
    """A frame of episodes as the statistics read them. Columns that it lacks hold 0, or true."""
    blank = ("length", "return", "control_return", "control_success")
    table = episodes.assign(**{name: 0.0 for name in blank if name not in episodes})
    table = table.assign(answered=np.nan, control_answered=np.nan, choice_changed=False)
    table = table.assign(
        **{name: True for name in ("edit_changed", "cue_hidden") if name not in table}
    )
    path = Path(tempfile.mkdtemp(dir=_SCRATCH.name), "episodes.parquet")
    groups = {
        key: pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()
        for key, rows in table.groupby(["agent", "condition", "level"], sort=False)
    }
    texts = ("agent", "condition", "level", "cue")
    schema = next(iter(groups.values())).schema
    schema = pa.schema([(f.name, pa.string() if f.name in texts else f.type) for f in schema])
    write_groups(path, schema, ((key, rows.cast(schema)) for key, rows in groups.items()))
    return Groups(path)


def overwrite(path, column, value, rows=slice(None), only=None):
    """Forge a column of an episodes file, in all of its levels or `only` in one."""
    old = Groups(path)
    groups = {key: old.read(key) for key in old.keys}
    for key, table in groups.items():
        values = table[column].to_numpy().copy()
        values[rows] = value if only in (None, key) else values[rows]
        forged = pa.array(values, table[column].type)
        groups[key] = table.set_column(table.column_names.index(column), column, forged)
    write_groups(path, old.schema, groups.items())
