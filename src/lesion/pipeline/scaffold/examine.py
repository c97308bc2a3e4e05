"""Writes the study `examine`, of an environment and an agent that exist already.

It is built in a draft, a temporary folder that is moved into place once the agent has played there.
"""

import io
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import gymnasium
from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from lesion.agents.sources.base import Setup, Source
from lesion.agents.sources.runs import check_independent, find_folders
from lesion.agents.sources.sb3_zip import NOT_NORMALIZED
from lesion.errors import LesionError, blaming_users_code
from lesion.experiments.checkpoints import RunFolder
from lesion.experiments.loading import AgentLoader
from lesion.parts import extend_import_path
from lesion.pipeline.checks.study import CheckedStudy, check_study
from lesion.pipeline.scaffold.folder import (
    copy,
    copy_files,
    copy_modules,
    fill,
    named_files,
    new_folder,
)
from lesion.pipeline.scaffold.trial import AGENT, TryOut, try_out
from lesion.study.config import STUDIES
from lesion.study.document import FileError
from lesion.study.fields import Options
from lesion.study.file import StudyFile
from lesion.study.task import Splits
from lesion.tasks.instances import closing_envs
from lesion.tasks.make import make_task

NAME = "examine"
MAX_STEPS = 1000  # after which an episode is cut, by default
_HEADER = """\
# With no `conditions` key the standard battery runs. After an edit, run in the study folder:
#   snakemake --cores 8 report
"""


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
    checkpoints: str | None = None
    """A pattern of checkpoints. The `agents` then name the runs' folders."""

    @property
    def patterns(self) -> list[str]:
        """Those of the `agents` that name files or folders."""
        return [name for name in self.agents if not _is_adapter(name)]


def scaffold_study(request: ExamineRequest, folder: Path) -> TryOut:
    """Writes the study folder, and returns what its trial showed. Nothing is left behind unless the
    agent has played some episodes."""
    if request.minutes and request.baseline:
        raise LesionError("--minutes cannot allow for the training that --baseline asks for.")
    if request.minutes and request.checkpoints:
        raise LesionError("--minutes cannot allow for playing all of the --checkpoints.")
    with new_folder(folder) as draft:
        sys.dont_write_bytecode = True
        with blaming_users_code():
            source, setup = _read_files(request)
            request = _filled_in(request, setup)
            study = _study(request, _copy_into_draft(request, source, setup, draft))
        fill(draft, NAME, yaml_text(study))
        try:
            with chdir(draft), closing_envs(last=True):
                checked = check_study(StudyFile(STUDIES / f"{NAME}.yaml"), "quick")
                study["title"] = f"What does this agent use in {_name_of_task(checked)}?"
                limit = study["task"]["max_steps"] = request.max_steps or step_limit(checked)
                trial = try_out(checked, limit, request.episodes, request.minutes)
        except LesionError as error:
            cause = error.cause if isinstance(error, FileError) else str(error)
            cause = re.sub(
                r"\b(agents|normalize)/(run-)?\d+[-/]", "", cause
            )  # as the user named it
            if "FileNotFoundError" in cause:
                cause += " Bring data files along with --include."
            raise LesionError(cause) from None
        study |= {"splits": splits_for(trial.fit.episodes), **trial.fit.sections}
        (draft / STUDIES / f"{NAME}.yaml").write_text(_HEADER + yaml_text(study), encoding="utf-8")
    return replace(trial, warnings=[*setup.warnings, *trial.warnings])


def _read_files(request: ExamineRequest) -> tuple[Source | None, Setup]:
    """Returns the source that the user names, if any, and what the agent's files tell of their
    setup."""
    patterns = request.patterns
    if len(patterns) < len(request.agents):
        if request.source:
            raise LesionError("--agent-source loads files, so give it no adapter as --agent.")
        paths = _run_folders(request) if request.checkpoints else named_files(patterns)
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
    if request.checkpoints:
        paths = [
            RunFolder(run, request.checkpoints, loader).paths()[-1] for run in _run_folders(request)
        ]
    else:
        paths = named_files(patterns, folders=True, source=named)
    files = list(map(loader.file, paths))
    setup = loader.source_of(files).setup(files, request.env, wrapped=bool(request.wrappers))
    # A folder is copied whole, and so keeps what it says of each checkpoint's statistics.
    return named, replace(setup, normalize=(), frame_stack=None) if request.checkpoints else setup


def _run_folders(request: ExamineRequest) -> list[Path]:
    return list(dict.fromkeys(run for name in request.patterns for run in find_folders(name)))


def _filled_in(request: ExamineRequest, setup: Setup) -> ExamineRequest:
    """Returns the request, with what it leaves open taken from the agent's files."""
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
    """Returns the step at which to cut episodes by default, which is never before the task's own
    time limit."""
    return max(MAX_STEPS, make_task(checked.study.task).declared_time_limit or 0)


def _name_of_task(checked: CheckedStudy) -> str:
    """Returns the task's id or class. A function's name, such as `make`, would say nothing."""
    settings = checked.study.task
    name = settings.id.rpartition(":")[2]
    if name in gymnasium.registry or name[0].isupper():
        return name
    return make_task(settings).environment_name


def splits_for(episodes: int) -> dict[str, list[int]]:
    """Returns the default seed ranges, cut to that many test episodes."""
    validation, end = Splits().validation
    test, _ = Splits().test
    return {
        "validation": [validation, min(end, validation + episodes)],
        "test": [test, test + episodes],
    }


class _Quoting(SafeRepresenter):
    """Quotes text such as `:2`, which ruamel.yaml would leave bare inside braces and then not
    read."""

    def represent_scalar(self, tag: Any, value: Any, style: Any = None, anchor: Any = None) -> Any:
        bare = value[:1] not in (":", "?") and not value.endswith(":")
        return super().represent_scalar(tag, value, style if bare else "'", anchor)


def yaml_text(study: Mapping[str, object]) -> str:
    """Returns the text of a study file, with its keys in their order."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Quoting
    yaml.default_flow_style = None
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.width = sys.maxsize  # it would break a line inside a key, and then not read it
    yaml.representer.ignore_aliases = lambda _: True
    text = io.StringIO()
    yaml.dump(study, text)
    return text.getvalue()


def _study(request: ExamineRequest, agent: dict[str, object]) -> dict[str, Any]:
    """Returns the content of the study file, around the agent's entry."""
    env = str(request.env)
    wrappers = [
        _reference(wrapper) if isinstance(wrapper, str) else wrapper for wrapper in request.wrappers
    ]
    task = {
        "id": _reference(env),
        "options": request.options,
        "wrappers": wrappers,
        "labels": request.labels and _reference(request.labels, "labels"),
        "success": request.success,
        "parts": dict(request.parts),
        "variables": list(request.variables),
    }
    study: dict[str, Any] = {
        "format": 1,
        "title": "",  # it names the environment, which has yet to be made
        "task": {key: value for key, value in task.items() if value},
        "evaluation": {"actions": "sampled" if request.sampled else "greedy"},
        "agents": {AGENT: agent},
    }
    if included := [name for name in map(_place_of, request.include) if name != "."]:
        study["inputs"] = included
    if request.checkpoints:
        study["over_training"] = ["donor"]
    if request.baseline:
        study["agents"]["none"] = {"memory": "none"}
        study["training"] = {"recipe": "auto", "steps": request.baseline}
    return study


def _copy_into_draft(
    request: ExamineRequest, source: Source | None, setup: Setup, draft: Path
) -> dict[str, object]:
    """Copies the files and modules that the study needs into the draft, and returns the agent's
    entry."""
    adapters = [name for name in request.agents if _is_adapter(name)]
    if len(adapters) > 1:
        raise LesionError(f"give one adapter at most, not {' and '.join(adapters)}.")
    keys = {
        "adapter": _reference(adapters[0], "build") if adapters else None,
        "options": request.agent_options,
        "frame_stack": request.frame_stack,
        "trust": request.trust and bool(setup.files),
        "source": request.source and _reference(request.source),
    }
    agent: dict[str, object] = {key: value for key, value in keys.items() if value}
    if request.checkpoints:
        for number, run in enumerate(_run_folders(request)):
            copy(run, draft / "agents" / f"run-{number}")
        agent |= {"load": "agents/*", "checkpoints": request.checkpoints}
    elif setup.files:
        agent["load"] = copy_files(setup.files, draft, "agents", source)
    if request.normalize == [NOT_NORMALIZED] or (request.normalize and request.checkpoints):
        agent["normalize"] = request.normalize[0]
    elif request.normalize:
        agent["normalize"] = copy_files(named_files(request.normalize), draft, "normalize")
    wrappers = [name if isinstance(name, str) else next(iter(name)) for name in request.wrappers]
    code = list(filter(None, [request.env, *wrappers, *adapters, request.labels, request.source]))
    scripts = named_files(name.partition(":")[0] for name in code if _is_script(name))
    modules = [_reference(name, "build").partition(":")[0] for name in code]
    modules += setup.modules
    copy_modules(modules, [Path(), *(script.parent for script in scripts)], draft)
    for path in request.include:
        copy(path, draft / _place_of(path))
    return agent


def _place_of(included: Path) -> str:
    """Returns where in the study folder the copy of an `--include` goes."""
    inside = not included.is_absolute() and ".." not in included.parts
    return included.as_posix() if inside else included.name


def _is_script(name: str) -> bool:
    return name.partition(":")[0].endswith(".py")


def _is_adapter(name: str) -> bool:
    return _is_script(name) or (":" in name and not Path(name).exists())


def _reference(name: str, default: str = "") -> str:
    """Turns `path/to/module.py:object` into `module:object`. The object may be left to the
    `default`."""
    if not _is_script(name):
        return name
    path, _, inside = name.partition(":")
    if not (inside or default):
        raise LesionError(f"say which class or function of {path} to take, as in {path}:Name.")
    return f"{Path(path).stem}:{inside or default}"
