"""Writes the study `examine`, of an environment and an agent that exist already."""

import io
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import chdir
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

import pandas as pd
from ruamel.yaml import YAML

from lesion.agents.loaders.sb3_zip import NOT_NORMALIZED, Sb3Zip, is_sb3
from lesion.agents.random_policy import UniformPolicy
from lesion.errors import LesionError, blaming_users_code
from lesion.experiments.lab import Lab
from lesion.experiments.loading import AgentSource
from lesion.files import file_hash
from lesion.pipeline.checks.study import CheckedStudy, check_study
from lesion.pipeline.scaffold import folder as layout
from lesion.pipeline.scaffold.folder import copy, copy_files, copy_modules, named_files
from lesion.stats.rows import StudyFacts
from lesion.stats.verdicts import LEAKS
from lesion.study.config import STUDIES
from lesion.study.document import FileError
from lesion.study.fields import Options
from lesion.study.file import StudyFile
from lesion.study.task import Splits
from lesion.tasks.make import make_task
from lesion.training.selection import Lock

NAME, AGENT = "examine", "agent"
MAX_STEPS = 1000
_HEADER = """\
# With no `conditions` key the standard battery runs. After an edit, run in the study folder:
#   snakemake --cores 8 report
"""
_EPISODES = 24
_SIZES = (50, 100, 200, 500, 1000)
_SECONDS = 150  # of CPU time, for all conditions and runs
_PLAYS_PER_LEVEL = 1.7  # donors and spreads take plays of their own


@dataclass(frozen=True)
class ExamineRequest:
    """What the command line asks for."""

    env: str
    agents: list[str]
    """Files and patterns; and at most one adapter, as `module:build` or a Python file."""
    options: Options = field(default_factory=dict)
    wrappers: list[str] = field(default_factory=list)
    normalize: list[str] = field(default_factory=list)
    include: list[Path] = field(default_factory=list)
    episodes: int | None = None
    max_steps: int | None = None
    sampled: bool = False
    baseline: int | None = None
    labels: str | None = None


@dataclass(frozen=True)
class TryOut:
    """What a few episodes showed: how many a few minutes allow, and what to warn of."""

    episodes: int
    warnings: list[str]


def scaffold_study(request: ExamineRequest, folder: Path) -> TryOut:
    """Nothing is left behind unless the agent has played some episodes."""
    with layout.new_folder(folder) as draft:
        study = _study(request, _gather(request, draft))
        layout.fill(draft, NAME, yaml_text(study))
        sys.dont_write_bytecode = True
        try:
            with chdir(draft):
                checked = check_study(StudyFile(STUDIES / f"{NAME}.yaml"), "quick")
                limit = study["task"]["max_steps"] = request.max_steps or step_limit(checked)
                trial = _try_out(checked, AGENT, limit)
        except LesionError as error:
            cause = error.cause if isinstance(error, FileError) else str(error)
            cause = re.sub(r"\b(agents|normalize)/\d+-", "", cause)  # the user's name for the file
            hint = " Bring data files along with --include." * ("FileNotFoundError" in cause)
            raise LesionError(cause + hint) from None
        trial = TryOut(request.episodes or trial.episodes, trial.warnings)
        text = _HEADER + yaml_text({**study, "splits": splits_for(trial.episodes)})
        (draft / STUDIES / f"{NAME}.yaml").write_text(text, encoding="utf-8")
    return trial


def step_limit(checked: CheckedStudy) -> int:
    """Where to cut an episode, unless the user says: never before the task's own time limit."""
    return max(MAX_STEPS, make_task(checked.study.task).declared_time_limit or 0)


def caveat_texts(verdicts: pd.DataFrame, levels: Path) -> list[str]:
    """What page one warns of, from a study's `verdicts.csv` and `levels.json`."""
    several = verdicts["agent"].nunique() > 2  # one name is the task's, which is empty
    texts = [f"{one.agent}: " * several + one.text for one in StudyFacts.load(levels).caveats]
    leaks = verdicts[(verdicts["question"] == LEAKS) & (verdicts["verdict"] == "yes")]
    return [*texts, *(f"the task leaks the cue: {note}" for note in leaks["note"])]


def splits_for(episodes: int) -> dict[str, list[int]]:
    """The default seed ranges, cut to that many test episodes."""
    (validation, end), (test, _) = Splits().validation, Splits().test
    return {
        "validation": [validation, min(end, validation + episodes)],
        "test": [test, test + episodes],
    }


def yaml_text(study: Mapping[str, object]) -> str:
    """A study file, with its keys in their order."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.representer.sort_base_mapping_type_on_output = None, False
    yaml.dump(study, text)
    return text.getvalue()


def _study(request: ExamineRequest, agent: dict[str, str]) -> dict[str, Any]:
    wrappers = [_reference(wrapper) for wrapper in request.wrappers]
    labels = request.labels and _reference(request.labels, "labels")
    task: dict[str, object] = {"id": _reference(request.env), "options": request.options}
    task |= {"wrappers": wrappers, "labels": labels}
    study: dict[str, Any] = {
        "format": 1,
        "title": f"What does this agent use in {request.env.rpartition(':')[2]}?",
        "task": {key: value for key, value in task.items() if value},
        "evaluation": {"actions": "sampled" if request.sampled else "greedy"},
        "agents": {AGENT: agent},
    }
    if included := [name for name in map(_place_of, request.include) if name != "."]:
        study["inputs"] = included
    if request.baseline:
        study["agents"]["none"] = {"memory": "none"}
        study["training"] = {"steps": request.baseline, "episodes": 32}
    return study


def _gather(request: ExamineRequest, draft: Path) -> dict[str, str]:
    """Copy what the study needs, and return the agent's entry."""
    adapters = [one for one in request.agents if _is_adapter(one)]
    files = named_files(one for one in request.agents if one not in adapters)
    if len(adapters) > 1:
        raise LesionError(f"give one adapter at most, not {' and '.join(adapters)}.")
    agent = {"adapter": _reference(adapters[0], "build")} if adapters else {}
    if files:
        agent["load"] = copy_files(files, draft, "agents")
    if request.normalize == [NOT_NORMALIZED]:
        agent["normalize"] = NOT_NORMALIZED
    elif request.normalize:
        agent["normalize"] = copy_files(named_files(request.normalize), draft, "normalize")
    code = [request.env, *request.wrappers, *adapters, *filter(None, [request.labels])]
    scripts = named_files(one.partition(":")[0] for one in code if _is_script(one))
    modules = [_reference(one, "build").partition(":")[0] for one in code]
    for path in filter(is_sb3, [] if adapters else files):
        modules += Sb3Zip(path).modules
    copy_modules(modules, [Path(), *(script.parent for script in scripts)], draft)
    for path in request.include:
        copy(path, draft / _place_of(path))
    return agent


def _place_of(included: Path) -> str:
    inside = not included.is_absolute() and ".." not in included.parts
    return included.as_posix() if inside else included.name


def _is_script(name: str) -> bool:
    return name.partition(":")[0].endswith(".py")


def _is_adapter(name: str) -> bool:
    return _is_script(name) or (":" in name and not Path(name).exists())


def _reference(name: str, default: str = "") -> str:
    """`path/to/module.py:object` as `module:object`."""
    if not _is_script(name):
        return name
    path, _, inside = name.partition(":")
    if not (inside or default):
        raise LesionError(f"say which class or function of {path} to take, as in {path}:Name.")
    return f"{Path(path).stem}:{inside or default}"


def _try_out(checked: CheckedStudy, agent: str, max_steps: int) -> TryOut:
    subject = checked.subjects[agent]
    task = checked.study.task.model_copy(update={"max_steps": max_steps})
    first = checked.study.splits.validation[0]
    splits = dict.fromkeys(("validation", "test"), range(first, first + _EPISODES))
    entry, sampled = subject.subject.agent, checked.study.evaluation.actions == "sampled"
    source = AgentSource(adapter=entry.adapter, options=entry.options, sampled=sampled)
    with blaming_users_code():
        loaders = [partial(source.load, _lock(files)) for files in subject.runs.values()]
        labs = [Lab(loader, task, splits, 0) for loader in loaders]
        random = Lab(lambda _, on: UniformPolicy(on), task, splits, 0, sampled=True)
        # A harmed agent's episodes may last as long as a random policy's.
        seconds = max(_seconds(labs[0]), _seconds(random))
    levels = sum(len(one.levels) for one in checked.conditions_of(agent))
    affordable = _SECONDS * _EPISODES / max(1e-9, seconds * levels * _PLAYS_PER_LEVEL * len(labs))
    episodes = max(size for size in _SIZES if size <= max(affordable, _SIZES[0]))
    return TryOut(episodes, list(_warnings(labs[0])))


def _lock(files: dict[str, str]) -> Lock:
    return Lock.of_files({file: file_hash(Path(file)) for file in files.values()})


def _seconds(lab: Lab) -> float:
    start = process_time()
    _ = lab.test.unrepeatable  # the first play also made the environments, so the second is timed
    return process_time() - start


def _warnings(lab: Lab) -> Iterator[str]:
    if lab.test.unrepeatable:
        yield f"there will be no paired result, as {lab.test.unrepeatable}"
    if lab.test.control.cut.any():
        yield f"episodes are cut after {lab.settings.max_steps:,} steps; --max-steps changes that."
