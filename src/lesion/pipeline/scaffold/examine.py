"""Writes the study `examine`, of an environment and an agent that exist already."""

import io
import re
import sys
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from ruamel.yaml import YAML

from lesion.agents.loaders.sb3_zip import NOT_NORMALIZED, Sb3Zip, is_sb3
from lesion.errors import LesionError
from lesion.pipeline.checks.study import CheckedStudy, check_study
from lesion.pipeline.scaffold.copying import copy, copy_files, copy_modules, named_files
from lesion.pipeline.scaffold.folder import fill, new_folder
from lesion.pipeline.scaffold.trial import Trial, try_out
from lesion.stats.rows import StudyFacts
from lesion.stats.verdicts import LEAKS
from lesion.study.config import STUDIES
from lesion.study.document import FileError
from lesion.study.file import StudyFile
from lesion.study.task import Splits
from lesion.tasks.make import make_task

NAME, AGENT = "examine", "agent"
MAX_STEPS = 1000
_HEADER = """\
# With no `conditions` key the standard battery runs. After an edit, run in the study folder:
#   snakemake --cores 8 report
"""


@dataclass(frozen=True)
class ExamineRequest:
    """What the command line asks for."""

    env: str
    agents: list[str]
    """Files and patterns; and at most one adapter, as `module:build` or a Python file."""
    options: dict[str, Any] = field(default_factory=dict)
    wrappers: list[str] = field(default_factory=list)
    normalize: list[str] = field(default_factory=list)
    include: list[Path] = field(default_factory=list)
    episodes: int | None = None
    max_steps: int | None = None
    sampled: bool = False
    baseline: int | None = None
    labels: str | None = None


def scaffold_examination(order: ExamineRequest, folder: Path) -> Trial:
    """Nothing is left behind unless the agent has played some episodes."""
    with new_folder(folder) as draft:
        study = _study(order, _gather(order, draft))
        fill(draft, NAME, yaml_text(study))
        sys.dont_write_bytecode = True
        try:
            with chdir(draft):
                checked = check_study(StudyFile(STUDIES / f"{NAME}.yaml"), "quick")
                limit = study["task"]["max_steps"] = order.max_steps or step_limit(checked)
                trial = try_out(checked, AGENT, limit)
        except LesionError as error:
            cause = error.cause if isinstance(error, FileError) else str(error)
            cause = re.sub(r"\b(agents|normalize)/\d+-", "", cause)  # the user's name for the file
            hint = " Bring data files along with --include." * ("FileNotFoundError" in cause)
            raise LesionError(cause + hint) from None
        trial = Trial(order.episodes or trial.episodes, trial.warnings)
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
    (validation, end), (test, _) = Splits().validation, Splits().test
    return {
        "validation": [validation, min(end, validation + episodes)],
        "test": [test, test + episodes],
    }


def yaml_text(study: dict[str, Any]) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.representer.sort_base_mapping_type_on_output = None, False
    yaml.dump(study, text)
    return text.getvalue()


def _study(order: ExamineRequest, agent: dict[str, Any]) -> dict[str, Any]:
    wrappers = [_reference(wrapper) for wrapper in order.wrappers]
    labels = order.labels and _reference(order.labels, "labels")
    task = {
        "id": _reference(order.env),
        "options": order.options,
        "wrappers": wrappers,
        "labels": labels,
    }
    study: dict[str, Any] = {
        "format": 1,
        "title": f"What does this agent use in {order.env.rpartition(':')[2]}?",
        "task": {key: value for key, value in task.items() if value},
        "evaluation": {"actions": "sampled" if order.sampled else "greedy"},
        "agents": {AGENT: agent},
    }
    if included := [name for name in map(_place_of, order.include) if name != "."]:
        study["inputs"] = included
    if order.baseline:
        study["agents"]["none"] = {"memory": "none"}
        study["training"] = {"steps": order.baseline, "episodes": 32}
    return study


def _gather(order: ExamineRequest, draft: Path) -> dict[str, Any]:
    """Copy what the study needs, and return the agent's entry."""
    adapters = [one for one in order.agents if _is_adapter(one)]
    files = named_files(one for one in order.agents if one not in adapters)
    if len(adapters) > 1:
        raise LesionError(f"give one adapter at most, not {' and '.join(adapters)}.")
    agent = {"adapter": _reference(adapters[0], "build")} if adapters else {}
    if files:
        agent["load"] = copy_files(files, draft, "agents")
    if order.normalize == [NOT_NORMALIZED]:
        agent["normalize"] = NOT_NORMALIZED
    elif order.normalize:
        agent["normalize"] = copy_files(named_files(order.normalize), draft, "normalize")
    code = [order.env, *order.wrappers, *adapters, *filter(None, [order.labels])]
    scripts = named_files(one.partition(":")[0] for one in code if _is_script(one))
    modules = [_reference(one, "build").partition(":")[0] for one in code]
    for path in filter(is_sb3, [] if adapters else files):
        modules += Sb3Zip(path).modules
    copy_modules(modules, [Path(), *(script.parent for script in scripts)], draft)
    for path in order.include:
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
