"""Writes the study `examine`, of an environment and an agent that exist already."""

import io
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from time import time
from typing import Any

import pandas as pd
import psutil
from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from lesion.agents.random_policy import UniformPolicy
from lesion.agents.sources.base import Setup, Source
from lesion.agents.sources.runs import check_independent
from lesion.agents.sources.sb3_zip import NOT_NORMALIZED
from lesion.errors import LesionError, blaming_users_code
from lesion.experiments.ambiguities import check_score_is_settled
from lesion.experiments.battery import OF_LAYERS, OF_MEMORY, STANDARD_ANALYSES, standard_conditions
from lesion.experiments.lab import Lab
from lesion.experiments.loading import AgentLoader
from lesion.experiments.offline.rerun import step_budget
from lesion.parts import extend_import_path
from lesion.pipeline.checks.study import CheckedStudy, check_study
from lesion.pipeline.machine import usable_cores
from lesion.pipeline.scaffold import folder as layout
from lesion.pipeline.scaffold.budget import Fit, Pace, Sizes, Work, reset_seconds
from lesion.pipeline.scaffold.folder import copy, copy_files, copy_modules, named_files
from lesion.rollout.selector import ActionSelector
from lesion.stats.rows import StudyFacts
from lesion.stats.verdicts import LEAKS
from lesion.study.config import STUDIES
from lesion.study.document import FileError
from lesion.study.fields import Options
from lesion.study.file import StudyFile
from lesion.study.task import Splits
from lesion.tasks.instances import closing_envs
from lesion.tasks.make import make_task
from lesion.tasks.spaces import flat_size
from lesion.training.selection import Lock

NAME, AGENT = "examine", "agent"
MAX_STEPS = 1000
_HEADER = """\
# With no `conditions` key the standard battery runs. After an edit, run in the study folder:
#   snakemake --cores 8 report
"""
_EPISODES, _STEPS = 24, 32  # of the trial
_SLOW_RESET, _FEW_EPISODES = 0.02, 4


@dataclass(frozen=True)
class ExamineRequest:
    """What the command line asks for."""

    env: str | None
    agents: list[str]
    """Files, Zoo runs and patterns; and at most one adapter, as `module:build` or a Python file."""
    options: Options = field(default_factory=dict)
    wrappers: Sequence[str | dict[str, Options]] = field(default_factory=list)
    normalize: list[str] = field(default_factory=list)
    include: list[Path] = field(default_factory=list)
    episodes: int | None = None
    max_steps: int | None = None
    sampled: bool | None = None
    """None leaves it to a Zoo run; other agents are then greedy."""
    baseline: int | None = None
    labels: str | None = None
    minutes: float | None = None
    frame_stack: int | None = None
    agent_options: Options = field(default_factory=dict)
    variables: Sequence[str] = ()
    parts: Mapping[str, str] = field(default_factory=dict)
    trust: bool = False
    success: str | None = None
    source: str | None = None
    """A `lesion.Source` for the files, as `module:Class` or `file.py:Class`."""


@dataclass(frozen=True)
class TryOut:
    """What a few episodes showed: what there is time for, and what to warn of."""

    fit: Fit
    warnings: list[str]


def scaffold_study(request: ExamineRequest, folder: Path) -> TryOut:
    """Nothing is left behind unless the agent has played some episodes."""
    if request.minutes and request.baseline:
        raise LesionError("--minutes cannot allow for the training that --baseline asks for.")
    with layout.new_folder(folder) as draft:
        sys.dont_write_bytecode = True
        with blaming_users_code():
            source, setup = _read_files(request)
            request = _filled_in(request, setup)
            study = _study(request, _gather(request, source, setup, draft))
        layout.fill(draft, NAME, yaml_text(study))
        try:
            with chdir(draft), closing_envs(last=True):
                checked = check_study(StudyFile(STUDIES / f"{NAME}.yaml"), "quick")
                limit = study["task"]["max_steps"] = request.max_steps or step_limit(checked)
                trial = _try_out(checked, request, limit)
        except LesionError as error:
            cause = error.cause if isinstance(error, FileError) else str(error)
            cause = re.sub(r"\b(agents|normalize)/\d+[-/]", "", cause)  # as the user named it
            hint = " Bring data files along with --include." * ("FileNotFoundError" in cause)
            raise LesionError(cause + hint) from None
        study |= {"splits": splits_for(trial.fit.episodes), **trial.fit.sections}
        (draft / STUDIES / f"{NAME}.yaml").write_text(_HEADER + yaml_text(study), encoding="utf-8")
    return replace(trial, warnings=[*setup.warnings, *trial.warnings])


def _read_files(request: ExamineRequest) -> tuple[Source | None, Setup]:
    """The source that the user names, if any, and what the agent's files tell of their setup."""
    patterns = [name for name in request.agents if not _is_adapter(name)]
    if len(patterns) < len(request.agents):
        if request.source:
            raise LesionError("--agent-source loads files, so give it no adapter as --agent.")
        paths = named_files(patterns)
        check_independent(paths)
        return None, Setup(paths)
    if request.source:
        script = request.source.partition(":")[0]
        extend_import_path([str(Path(script).parent) if _is_script(script) else "."])
    loader = AgentLoader(
        adapter=None,
        source=request.source and _reference(request.source),
        options=dict(request.agent_options),
        sampled=bool(request.sampled),
        trust=request.trust,
    )
    named = loader.named_source()
    files = [loader.file(path) for path in named_files(patterns, folders=True, source=named)]
    return named, loader.source_of(files).setup(files, request.env, wrapped=bool(request.wrappers))


def _filled_in(request: ExamineRequest, setup: Setup) -> ExamineRequest:
    """The request, with what it leaves open taken from the agent's files."""
    if not (request.env or setup.env):
        raise LesionError("name the environment with --env. Only an RL Zoo run names its own.")
    return replace(
        request,
        env=request.env or setup.env,
        options={**setup.options, **request.options},
        wrappers=request.wrappers or setup.wrappers,
        normalize=request.normalize or list(setup.normalize),
        frame_stack=request.frame_stack or setup.frame_stack,
        sampled=setup.sampled if request.sampled is None else request.sampled,
    )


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


class _Quoting(SafeRepresenter):
    """ruamel.yaml leaves text such as `:2` bare inside braces, and then cannot read it."""

    def represent_scalar(self, tag: Any, value: Any, style: Any = None, anchor: Any = None) -> Any:
        bare = value[:1] not in (":", "?") and not value.endswith(":")
        return super().represent_scalar(tag, value, style if bare else "'", anchor)


def yaml_text(study: Mapping[str, object]) -> str:
    """A study file, with its keys in their order."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer = _Quoting
    yaml.default_flow_style, yaml.representer.sort_base_mapping_type_on_output = None, False
    yaml.width = sys.maxsize  # it would break a line inside a key, and then not read it
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(study, text)
    return text.getvalue()


def _study(request: ExamineRequest, agent: dict[str, object]) -> dict[str, Any]:
    env = str(request.env)
    wrappers = [_reference(one) if isinstance(one, str) else one for one in request.wrappers]
    labels = request.labels and _reference(request.labels, "labels")
    task: dict[str, object] = {"id": _reference(env), "options": request.options}
    task |= {"wrappers": wrappers, "labels": labels, "success": request.success}
    task |= {"parts": dict(request.parts), "variables": list(request.variables)}
    study: dict[str, Any] = {
        "format": 1,
        "title": f"What does this agent use in {env.rpartition(':')[2]}?",
        "task": {key: value for key, value in task.items() if value},
        "evaluation": {"actions": "sampled" if request.sampled else "greedy"},
        "agents": {AGENT: agent},
    }
    if included := [name for name in map(_place_of, request.include) if name != "."]:
        study["inputs"] = included
    if request.baseline:
        study["agents"]["none"] = {"memory": "none"}
        study["training"] = {"recipe": "auto", "steps": request.baseline}
    return study


def _gather(
    request: ExamineRequest, source: Source | None, setup: Setup, draft: Path
) -> dict[str, object]:
    """Copy what the study needs, and return the agent's entry."""
    adapters = [one for one in request.agents if _is_adapter(one)]
    if len(adapters) > 1:
        raise LesionError(f"give one adapter at most, not {' and '.join(adapters)}.")
    agent: dict[str, object] = {"adapter": _reference(adapters[0], "build")} if adapters else {}
    own: dict[str, object] = {"options": request.agent_options, "frame_stack": request.frame_stack}
    own["trust"] = request.trust and bool(setup.files)
    own["source"] = request.source and _reference(request.source)
    agent |= {key: value for key, value in own.items() if value}
    if setup.files:
        agent["load"] = copy_files(setup.files, draft, "agents", source)
    if request.normalize == [NOT_NORMALIZED]:
        agent["normalize"] = NOT_NORMALIZED
    elif request.normalize:
        agent["normalize"] = copy_files(named_files(request.normalize), draft, "normalize")
    wrappers = [one if isinstance(one, str) else next(iter(one)) for one in request.wrappers]
    code = list(filter(None, [request.env, *wrappers, *adapters, request.labels, request.source]))
    scripts = named_files(one.partition(":")[0] for one in code if _is_script(one))
    modules = [_reference(one, "build").partition(":")[0] for one in code]
    modules += setup.modules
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


def _try_out(checked: CheckedStudy, request: ExamineRequest, max_steps: int) -> TryOut:
    subject, steps = checked.subjects[AGENT], min(_STEPS, max_steps)
    task = checked.study.task.model_copy(update={"max_steps": steps})
    first = checked.study.splits.validation[0]
    with blaming_users_code():
        reset = reset_seconds(make_task(task))
        seeds = range(first, first + (_EPISODES if reset < _SLOW_RESET else _FEW_EPISODES))
        splits = dict.fromkeys(("validation", "test"), seeds)
        for files in reversed(subject.runs.values()):
            lab = Lab(partial(subject.loader.load, Lock.of_paths(files.values())), task, splits, 0)
        check_score_is_settled(lab)
        unrepeatable, abilities = lab.test.unrepeatable, lab.test.abilities
        runner = replace(lab.test.runner, max_steps=max_steps)
        random = replace(runner, agent=UniformPolicy(lab.task), selector=ActionSelector(True))
        own, aimless = (Pace.of(one, lab.test.schedule, steps, reset) for one in (runner, random))
    standard = standard_conditions(lab.task) | STANDARD_ANALYSES | OF_MEMORY | OF_LAYERS
    able, asked = replace(subject, abilities=abilities), checked.experiments_of(AGENT)
    applying = {n: e for n, e in standard.items() if n in asked and not asked[n].obstacle(able)}
    if not abilities.cues:
        applying.pop("opposite", None)
    if lab.test.initial_state.size:
        applying.pop("layers", None)
    size = flat_size(lab.task.observation_space) + lab.test.initial_state.size
    sizes = Sizes(
        lab.test.initial_state.size, step_budget(size, runner.singly), len(task.variables)
    )
    work = Work(own, aimless, applying, len(subject.runs), abilities.cues, sizes)
    warnings = [f"there will be no paired result, as {unrepeatable}"] * bool(unrepeatable)
    warnings += (
        [checked.warnings[""].partition("task.variables: ")[2]] if "" in checked.warnings else []
    )
    if (own.lengths == max_steps).any() and max_steps != lab.task.declared_time_limit:
        warnings.append(f"episodes are cut after {max_steps:,} steps; --max-steps changes that.")
    if not request.minutes:
        return TryOut(Fit(request.episodes or work.by_default()), warnings)
    left = 60 * request.minutes - (time() - psutil.Process().create_time())
    cores = 1 if task.instances else usable_cores()
    return TryOut(work.within(left, cores, request.episodes, request.minutes), warnings)
