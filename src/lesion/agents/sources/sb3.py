"""Stable-Baselines3 zips, bare or in a run folder of the RL Zoo. sb3_agent.py plays them."""

from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

from lesion.agents.base import Agent
from lesion.agents.sources.base import AgentFile, Runs, Setup, Source
from lesion.agents.sources.runs import check_independent, find_files
from lesion.agents.sources.sb3_statistics import read_statistics
from lesion.agents.sources.sb3_zip import NOT_NORMALIZED, Sb3Zip
from lesion.agents.sources.zoo import ZooRun
from lesion.errors import LesionError
from lesion.parts import extend_import_path
from lesion.study.fields import blame
from lesion.study.task import TaskSettings
from lesion.tasks.base import Task


class Sb3Source(Source):
    """A zip that `model.save()` wrote, or a Zoo run. Its fields are keys of the agent itself."""

    normalize: str | None = None
    frame_stack: int | None = None

    suffixes = (".zip",)

    def recognises(self, file: AgentFile) -> bool:
        return "policy.pth" in file.members or ZooRun.is_run(file.path)

    def build(self, file: AgentFile, task: Task) -> Agent:
        from lesion.agents.sources.sb3_agent import Sb3Agent

        saved = Sb3Zip(file.path, file.content, file.trust)
        statistics = file.companions[0].content if file.companions else None
        frames = saved.frames(task, self.frame_stack)
        agent = Sb3Agent(saved, statistics, frames, task, file.sampled)
        agent.caveats += tuple(saved.caveats(task, self.normalize, self.frame_stack))
        return agent

    def steps(self, file: AgentFile) -> int:
        return Sb3Zip(file.path, file.content, file.trust).progress.steps

    def check_runs(self, files: list[AgentFile], task: Task, settings: TaskSettings) -> Runs:
        """Describes the runs, and raises if they do not fit the task. A Zoo folder brings its own
        settings, and so do its zips unless the study gives `normalize` or `frame_stack`."""
        paths = [file.path for file in files]
        trust = files[0].trust
        has_settings = self.normalize or self.frame_stack
        if not (_any_folder(paths) or (all(map(ZooRun.is_model, paths)) and not has_settings)):
            return self._check_zips(self._with_statistics(paths), task, trust)
        if has_settings:
            with blame("normalize" if self.normalize else "frame_stack"):
                raise LesionError("this applies only to Stable-Baselines3 zips.")
        zoo_runs = ZooRun.read_alike(paths)
        first = zoo_runs[0]
        first.check_task(settings, task)
        normalize = first.statistics.as_posix() if first.statistics else NOT_NORMALIZED
        source = Sb3Source(normalize=normalize, frame_stack=first.frame_stack)
        runs = source._check_zips([run.files for run in zoo_runs], task, trust)
        return replace(runs, settings=dict(source), sampled=first.sampled)

    def _with_statistics(self, zips: list[Path]) -> list[list[Path]]:
        """For each run its zip, and then its file of VecNormalize statistics if it has one."""
        if self.normalize is None or self.normalize == NOT_NORMALIZED:
            return [[path] for path in zips]
        with blame("normalize"):
            named = Path(self.normalize)
            statistics = [named] if named.is_file() else find_files(self.normalize)
            if len(statistics) not in (1, len(zips)):
                counts = f"{len(statistics)} files for {len(zips)} runs"
                raise LesionError(f"this gives {counts}; give one for all, or one for each.")
        return [list(pair) for pair in zip(zips, cycle(statistics))]

    def _check_zips(self, files: list[list[Path]], task: Task, trust: bool) -> Runs:
        """Describes runs that are each a zip and perhaps its statistics. Raises unless they are
        independent, fit the task and have the same kind of memory."""
        zips = _independent_zips([run[0] for run in files], trust)
        for saved in zips:
            saved.check(task, self.normalize, self.frame_stack)
        memories = {(saved.recurrent, saved.frames(task, self.frame_stack)) for saved in zips}
        if len(memories) > 1:
            raise LesionError("these zips differ in their LSTM or frames; make them two agents.")
        if not trust:  # with trust, reading them would import torch
            for path in {path for run in files for path in run[1:]}:
                with blame("normalize"):
                    read_statistics(path.read_bytes(), trust=False)
        recurrent, frames = memories.pop()
        return Runs(files, stateful=recurrent or frames > 1)

    def setup(self, files: list[AgentFile], env: str | None, wrapped: bool) -> Setup:
        """The files and settings for `lesion examine`. A Zoo run's own settings are used, unless
        the user gave its zips with another `env` or with wrappers."""
        paths = [file.path for file in files]
        trust = files[0].trust
        zoo_folders = [path.parent for path in paths if ZooRun.is_run(path.parent)]
        if _any_folder(paths) or (zoo_folders and (not env or _repeats_env(paths, env, wrapped))):
            setup = _zoo_setup(paths, env, wrapped, trust)
        elif zoo_folders:  # the environment that is named may have the run's wrappers already
            warning = (
                f"the settings of the Zoo run {zoo_folders[0]} were not used, since --env came "
                "with a zip. To use them, name the folder, or leave --env out."
            )
            setup = Setup(paths, warnings=[warning])
        else:
            setup = Setup(paths)
        zips = _independent_zips(setup.files, trust)
        if not trust:
            return setup
        return replace(setup, modules=[module for saved in zips for module in saved.modules])


def save_live_model(model: Any, path: Path) -> dict[str, object]:
    """Saves a live model as the zip `path`, and returns the agent's entry in a study."""
    model.save(path)
    entry: dict[str, object] = {"load": str(path), "trust": True}
    env = model.get_env()
    if normalizer := model.get_vec_normalize_env():
        entry["normalize"] = str(path.with_name("normalize.pkl"))
        normalizer.save(entry["normalize"])
    elif env:
        entry["normalize"] = NOT_NORMALIZED
    while env:
        if "stacked_obs" in vars(env):
            entry["frame_stack"] = env.stacked_obs.n_stack
        env = vars(env).get("venv")
    return entry


def _any_folder(paths: list[Path]) -> bool:
    return any(path.is_dir() for path in paths)


def _independent_zips(paths: list[Path], trust: bool) -> list[Sb3Zip]:
    """Reads the zips, and raises if two of them are checkpoints of one run."""
    zips = [Sb3Zip(path, trust=trust) for path in paths]
    check_independent(paths, [saved.progress for saved in zips])
    return zips


def _repeats_env(paths: list[Path], env: str, wrapped: bool) -> bool:
    """Whether these are a Zoo run's zips, and the user only repeats the run's own id."""
    return not wrapped and all(map(ZooRun.is_model, paths)) and ZooRun.read(paths[0]).env == env


def _zoo_setup(paths: list[Path], env: str | None, wrapped: bool, trust: bool) -> Setup:
    """The Zoo runs' settings. Raises if one that the user does not overrule could run code."""
    runs = ZooRun.read_alike(paths)
    first = runs[0]
    extend_import_path(["."])
    if not env:
        first.check_env(trust)
    if not wrapped:
        first.check_wrappers(trust)
    return Setup(
        [run.model for run in runs],
        env=first.env,
        options=first.options,
        wrappers=[{name: options} if options else name for name, options in first.wrappers],
        normalize=[str(run.statistics) for run in runs if run.statistics] or [NOT_NORMALIZED],
        frame_stack=first.frame_stack if first.frame_stack > 1 else None,
        sampled=first.sampled,
    )
