"""Small real objects for tests: tasks, networks, labs and whole studies run in this process."""

import importlib
from pathlib import Path
from textwrap import dedent

import pandas as pd
import pyarrow as pa
import torch
from pypdf import PdfReader

from lesion.agents.blueprint import Blueprint
from lesion.agents.network import Network, NetworkAgent
from lesion.experiments.examination import Examination
from lesion.experiments.lab import Lab
from lesion.plan.project import Plan
from lesion.provenance.receipts import causes, write_receipt
from lesion.rollout.choice import Choice
from lesion.rollout.runner import Player
from lesion.rollout.schedule import Schedule
from lesion.steps.context import Context
from lesion.study.agents import AgentSettings
from lesion.study.conditions import Condition
from lesion.study.task import TaskSettings
from lesion.tasks.opening import open_task

ROOT = Path(__file__).parents[1]
SEAL = "lesion/Seal-v0"


def task(task_id=SEAL, **options):
    return open_task(TaskSettings(id=task_id, options=options))


def network(on, memory="gru", width=16, **options):
    torch.manual_seed(0)
    return Network(Blueprint.of(AgentSettings(memory=memory, width=width, **options), on))


def player(on, memory="gru", sampled=False, **options):
    agent = NetworkAgent(network(on, memory, **options), on)
    return Player(on, agent, 1000, Choice(sampled, ("test",)))


def schedule(on, count, first=0):
    return Schedule.balanced(on, range(first, first + count))


def lab(make_agent, task_id=SEAL, episodes=100, run=0, sampled=False, **options):
    splits = {"validation": range(1000, 1000 + episodes), "test": range(2000, 2000 + episodes)}
    settings = TaskSettings(id=task_id, options=options)
    return Lab(lambda _, on: make_agent(on), settings, splits, run, sampled)


def examine(in_lab, **condition):
    """The episodes of one condition, and the reasons for its levels that are n/a."""
    examination = Examination(in_lab, lambda text: None)
    examination.run_condition("it", Condition.parse(condition))
    episodes = pa.concat_tables(examination.played.values(), promote_options="default")
    episodes = episodes.to_pandas().query("condition == 'it'")
    return episodes, [level["unavailable"] for level in examination.levels[1:]]


def write_project(folder, preset="quick", **studies):
    (folder / "config/studies").mkdir(parents=True, exist_ok=True)
    (folder / "config/config.yaml").write_text(
        f"preset: {preset}\nstudies: [{', '.join(studies)}]\n"
    )
    for name, text in studies.items():
        (folder / f"config/studies/{name}.yaml").write_text(dedent(text), encoding="utf-8")


def run_steps(text, until="claims"):
    """Plan a study in the working folder and call its real steps in order, without Snakemake."""
    write_project(Path(), it=text)
    for job in Plan({}).graph.jobs.values():
        inputs, outputs = ({k: Path(v) for k, v in d.items()} for d in (job.inputs, job.outputs))
        for path in [*outputs.values(), Path(job.receipt)]:
            path.parent.mkdir(parents=True, exist_ok=True)
        step = importlib.import_module(f"lesion.steps.{job.rule}")
        step.run(Context(job.settings, inputs, outputs, lambda text: None))
        write_receipt(job, causes(job))
        if job.rule == until:
            return Path("results/quick/it")
    raise AssertionError(f"no job of the rule {until}")


def read(folder, name):
    return pd.read_csv(folder / f"{name}.csv", keep_default_na=False, na_values=[""])


def verdicts(folder):
    table = read(folder, "verdicts").fillna({"agent": ""})
    return {agent: list(rows["verdict"]) for agent, rows in table.groupby("agent", sort=False)}


def pdf_text(path="reports/quick/report.pdf"):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(path).pages).split())
