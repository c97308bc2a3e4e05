"""Checks a study's task and agents, and finds each agent's runs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from lesion.agents.base import STATE
from lesion.agents.config import NetworkConfig
from lesion.agents.submodules import MODULE, Shape
from lesion.builtin import TASKS
from lesion.errors import Keys, LesionError, SettingError, described, unknown
from lesion.experiments.abilities import Abilities
from lesion.experiments.loading import AgentLoader
from lesion.experiments.offline.variables import BadVariable, in_random_play
from lesion.pipeline.checks.limits import check_agent_size, check_options
from lesion.pipeline.checks.outside import Files, Origin, check_outside, check_trainer
from lesion.pipeline.checks.sites import find_sites
from lesion.study.conditions import Point
from lesion.study.fields import Options, blame
from lesion.study.metrics import STANDARD
from lesion.study.model import Study, Subject, Variant
from lesion.study.task import TaskSettings
from lesion.tasks.base import Task
from lesion.tasks.labels import LabelsFailed
from lesion.tasks.make import make_task
from lesion.tasks.parts import check_named_parts
from lesion.tasks.spaces import flat_size


class Tasks:
    """Opens each form of a study's task once."""

    def __init__(self, study: Study) -> None:
        self._opened: dict[str, Task] = {}
        self.bases: dict[str, tuple[TaskSettings, Task]] = {}
        """By `Study.environment_of`: the study's own task, and each that a variant names."""
        self.warning = None
        for name in study.environments():
            settings = study.tasks()[name] if name else study.task
            keys: Keys = ("variants", name, "task") if name else ("task",)
            task = self.open(settings, (*keys, "options"), keys)
            self.bases[name] = settings, task
            _check_metrics(settings, task)
            with blame(*keys):
                check_named_parts(task)
            if settings.variables:
                self.warning = _check_variables(study, settings, task) or self.warning

    def open(self, settings: TaskSettings, options_at: Keys, task_at: Keys = ("task",)) -> Task:
        """Makes a form of the task and starts an episode. A mistake is blamed on `options_at` if it
        is in the options, and else on `task_at`."""
        key = repr(settings)
        if key not in self._opened:
            try:
                check_options(settings.options if settings.id in TASKS else {}, ("options",))
                task = self._opened[key] = make_task(settings)
                _try_out(task, "options" if settings.options else "id")
            except SettingError as error:
                in_options = error.keys[:1] == ("options",)
                keys = (*options_at, *error.keys[1:]) if in_options else (*task_at, *error.keys)
                raise SettingError(keys, error.cause) from None
        return self._opened[key]

    def check_change(self, settings: TaskSettings, options: Options, keys: Keys) -> None:
        """Raises if these options change the task's spaces, since an agent meets the changed task
        without retraining. `keys` say where the options stand in the study."""
        before = self.open(settings, keys)
        after = self.open(settings.changed(options), keys)
        shapes = [
            (flat_size(task.observation_space), task.actions.space) for task in (before, after)
        ]
        if shapes[0] != shapes[1]:
            cause = "this changes the task's observations or actions, so it needs a variant."
            raise SettingError(keys, cause)


@dataclass(frozen=True)
class CheckedSubject:
    """One agent under one variant, with its runs and what it and its task can offer."""

    subject: Subject
    origin: Origin
    abilities: Abilities
    """What it offers an experiment, with only the sites that are known without running it."""
    find_sites: Callable[[], dict[str, Shape]]
    """Returns all of its sites with their shapes. The first call plays a few steps."""
    reach: int | None
    """The length of its window, if its memory is one."""
    cue_distance: int | None
    """How many steps before the decision the cue can lie, if the task says."""
    cues: list[str]
    pilots: list[Point]
    """The values that each of its pilots tries."""

    @property
    def runs(self) -> dict[int, Files]:
        """Each run's seed, with its files if it is loaded."""
        return self.origin.runs

    @property
    def loader(self) -> AgentLoader:
        return self.origin.loader

    def abilities_for(self, sites: Iterable[str]) -> Abilities:
        """Returns its abilities with enough of its sites to tell whether it has these."""
        if self.subject.agent.train:  # only its checkpoints will tell
            return replace(self.abilities, sites=(*self.abilities.sites, *sites))
        if not any(site.startswith((MODULE, f"{STATE}.")) for site in sites):
            return self.abilities
        return replace(self.abilities, sites=tuple(self.find_sites()))

    @property
    def warning(self) -> str | None:
        """A message if the agent's window is too short to hold the cue, and else None."""
        if not (self.reach and self.cue_distance and self.reach < self.cue_distance):
            return None
        return (
            f"a window of {self.reach} steps is too short to hold the cue, which can lie "
            f"{self.cue_distance} steps before the decision."
        )


def with_own_time_limit(study: Study, tasks: Tasks) -> Study:
    """Returns the study with `max_steps` raised to the task's own time limit, unless the study sets
    it. If any agent is trained here the default stays, as it is a setting of that training."""
    limit = max(task.declared_time_limit or 0 for _, task in tasks.bases.values())
    if "max_steps" in study.task.model_fields_set or limit <= study.task.max_steps:
        return study
    if any(subject.agent.trained for subject in study.subjects().values()):
        return study
    data = study.model_dump(exclude_unset=True)
    data["task"]["max_steps"] = limit
    return Study.parse(data)


def check_subject(
    study: Study, subject: Subject, tasks: Tasks, pilots: list[Point]
) -> CheckedSubject:
    """Checks an agent and finds its runs. It raises for settings with which the agent could not be
    trained or loaded."""
    agent = subject.agent
    task = tasks.open(subject.task, ("variants", subject.variant, "task"))
    for point in pilots or [{}]:
        with blame("agents", subject.base):
            tried = agent.varied(point) if point else agent
            with blame("training"):
                training = study.training_under(subject.variant, tried.training)
        check_agent_size(tried, training, subject.base)
    if agent.trained:
        _check_training(study, subject, tasks)
    evaluation = study.evaluation_of(agent)
    sampled = evaluation.actions == "sampled"
    with blame("agents", subject.base):
        if agent.trained:
            runs: dict[int, Files] = {seed: {} for seed in study.seeds}
            critic = subject.training.method != "supervised"
            loader = AgentLoader(adapter=None, options={}, sampled=sampled, critic=critic)
            forms = [NetworkConfig.of(agent.varied(point), task) for point in pilots or [{}]]
            origin = Origin(runs, loader, forms)
        elif agent.train:
            origin = check_trainer(study, subject)
        else:
            origin = check_outside(agent, subject.task, task, evaluation)
    configs = origin.configs
    sites = configs[0].sites() if configs else ()
    has_memory = configs[0].declaration().stateful if configs else origin.stateful
    if has_memory or (STATE not in sites and task.observed_history.stacks):
        sites = (STATE, *sites)
    return CheckedSubject(
        subject=subject,
        origin=origin,
        abilities=Abilities(sites, bool(task.cues)),
        find_sites=cache(partial(find_sites, study, subject, origin)),
        reach=max((config.declaration().reach or 0 for config in configs), default=0) or None,
        cue_distance=task.cue_distance,
        cues=[str(cue) for cue in task.cues],
        pilots=pilots,
    )


def place_of(study: Study, subject: Subject, key: str) -> Keys:
    """Returns where the study sets that key of this agent's training."""
    if key in subject.agent.training:
        return ("agents", subject.base, "training", key)
    variant = study.variants.get(subject.variant, Variant())
    if key in variant.training:
        return ("variants", subject.variant, "training", key)
    return ("training", key)


def _check_training(study: Study, subject: Subject, tasks: Tasks) -> None:
    """Raises for a form of the task in training that does not fit the agent."""
    variant = study.variants.get(subject.variant, Variant())
    place = partial(place_of, study, subject)
    tasks.check_change(subject.task, subject.training.task, place("task"))
    for key in variant.task.keys() & subject.training.task.keys():
        if key not in variant.training.get("task", {}) or "task" in subject.agent.training:
            cause = "the variants set this option too, and would all be trained alike."
            raise SettingError((*place("task"), key), cause)
    for number, span in enumerate(subject.training.spans()[:-1]):
        tasks.check_change(subject.task, span.settings.task, (*place("curriculum"), number, "task"))


def _try_out(task: Task, key: str) -> None:
    """Starts an episode, since some mistakes show only then, and blames any on the task's `key`."""
    count = min(2, task.batch_size)
    try:
        task.numbers(task.start(np.arange(count), [None] * count).observe().observation)
    except LesionError as error:
        with blame("labels" if isinstance(error, LabelsFailed) else key):
            raise
    except Exception as error:
        raise SettingError(
            (key,),
            f"an episode could not be started: {described(error)}. "
            "reset(seed=…, options=…) should return an observation from its space, and a dict.",
        ) from error


def _check_metrics(settings: TaskSettings, task: Task) -> None:
    """Raises for a name in `task.metrics` that is lesion's own, or that the task does not offer."""
    for name in settings.metrics:
        if name in STANDARD:
            raise SettingError(("task", "metrics"), f"the name '{name}' is taken by lesion's own.")
        if task.metrics is not None and name not in task.metrics:
            raise SettingError(("task", "metrics"), unknown("metric", name, task.metrics))


def _check_variables(study: Study, settings: TaskSettings, task: Task) -> str | None:
    """Raises for a variable that `info` lacks. One that is constant in random play may yet vary for
    an agent, so for that it returns a warning."""
    try:
        log = in_random_play(task, range(*study.splits.validation), settings.max_steps)
        log.check_present()
    except BadVariable as error:
        raise SettingError(("task", "variables"), str(error)) from None
    return next((log.about(name, "is constant in random play") for name in log.constant()), None)
