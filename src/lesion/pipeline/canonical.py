"""One spelling for each number, so that `"8"`, `8.0` and `8e0` give the jobs that `8` gives.

The study's own keys have types, which see to that. This does it for the options of parts and of
built-in tasks. Those of a user's environment, adapter or trainer stay as written: it may want text.
"""

from contextlib import suppress
from typing import Any, get_args

from lesion.builtin import TASKS
from lesion.errors import LesionError
from lesion.experiments.analysis import ANALYSES
from lesion.experiments.intervention import INTERVENTIONS
from lesion.experiments.units import UNITS, units_text
from lesion.study.conditions import Condition
from lesion.study.model import Study
from lesion.study.registry import Registry

Entry = dict[str, Any]
# Keys of a sweep or a tune whose values stay as written, by how they start.
_FOR_USERS_CODE = ("options.", "training.task.", "load", "normalize")


def canonical(study: Study) -> Study:
    """Returns the study with one spelling for each number among those options."""
    data = study.model_dump(exclude_unset=True)
    for section, registry in (("conditions", INTERVENTIONS), ("analyses", ANALYSES)):
        for entry in (data.get(section) or {}).values():
            entry |= _part_options(entry, registry)
    for name, agent in data["agents"].items():
        if agent.get("train"):
            continue
        agent |= _as_numbers(study.agents[name].model_extra)
        for grid in (agent.get("sweep", {}), agent.get("tune", {})):
            for key in grid:
                if not key.startswith(_FOR_USERS_CODE):
                    grid[key] = _as_numbers(grid[key])
    if all(task.id in TASKS for task in study.tasks().values()):
        for options in _task_options(data):
            options |= _as_numbers(options)
    return Study.parse(data)


def _task_options(data: Entry) -> list[Entry]:
    """Returns every mapping in a study's data that holds options of the task."""
    conditions = list((data.get("conditions") or {}).values())
    variants = list(data.get("variants", {}).values())
    trainings = [entry.get("training", {}) for entry in (data, *data["agents"].values(), *variants)]
    stages = [stage for training in trainings for stage in training.get("curriculum", [])]
    changes = [entry.get("task", {}) for entry in (*conditions, *variants, *trainings, *stages)]
    return [data["task"].get("options", {}), *changes]


def _part_options(entry: Entry, registry: Registry[Any]) -> Entry:
    """Returns the options that an entry gives its part, as numbers where the part takes no text."""
    fields = {}
    with suppress(LesionError):  # the checks that follow say more
        fields = registry.find(str(entry.get("do"))).model_fields
    texts = [key for key, field in fields.items() if _takes_text(field.annotation)]
    options = [key for key in entry if fields and key not in (*texts, *Condition.model_fields)]
    numbers = {key: _as_numbers(entry[key]) for key in options}
    if registry is INTERVENTIONS and UNITS in numbers and UNITS not in fields:
        numbers[UNITS] = units_text(numbers[UNITS])
    return numbers


def _takes_text(kind: Any) -> bool:
    return kind in (str, Any) or any(map(_takes_text, get_args(kind)))


def _as_numbers(value: Any) -> Any:
    """Reads text such as `"8"` as a number, and a whole float as an int, however deeply nested."""
    if isinstance(value, dict):
        return {key: _as_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_numbers(item) for item in value]
    if isinstance(value, str) and any(map(str.isdigit, value)):
        with suppress(ValueError):
            value = float(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value
