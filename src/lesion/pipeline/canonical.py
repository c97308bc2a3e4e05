"""One spelling for each number, so that `"8"`, `8.0` and `8e0` give the jobs that `8` gives.

The study's own keys have types, which see to that. This does it for the options of parts and of
built-in tasks. Those of a user's environment or adapter stay as written: its code may want text.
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


def canonical(study: Study) -> Study:
    """The study with one spelling for each number among those options."""
    data = study.model_dump(exclude_unset=True)
    for section, registry in (("conditions", INTERVENTIONS), ("analyses", ANALYSES)):
        for entry in (data.get(section) or {}).values():
            entry |= _part_options(entry, registry)
    for name, agent in data["agents"].items():
        agent |= _number(study.agents[name].model_extra)
        for grid in (agent.get("sweep", {}), agent.get("tune", {})):
            users = ("options.", "training.task.", "load", "normalize")
            grid |= {key: _number(own) for key, own in grid.items() if not key.startswith(users)}
    if all(task.id in TASKS for task in study.tasks().values()):
        variants = list(data.get("variants", {}).values())
        trainings = [one.get("training", {}) for one in (data, *data["agents"].values(), *variants)]
        stages = [stage for training in trainings for stage in training.get("curriculum", [])]
        owners = [*(data.get("conditions") or {}).values(), *variants, *trainings, *stages]
        for options in (data["task"].get("options", {}), *(one.get("task", {}) for one in owners)):
            options |= _number(options)
    return Study.parse(data)


def _part_options(entry: Entry, registry: Registry[Any]) -> Entry:
    fields = {}
    with suppress(LesionError):  # the checks that follow say more
        fields = registry.find(str(entry.get("do"))).model_fields
    texts = [key for key, field in fields.items() if _takes_text(field.annotation)]
    own = [key for key in entry if fields and key not in (*texts, *Condition.model_fields)]
    found = {key: _number(entry[key]) for key in own}
    if registry is INTERVENTIONS and UNITS in found and UNITS not in fields:
        found[UNITS] = units_text(found[UNITS])
    return found


def _takes_text(kind: Any) -> bool:
    return kind in (str, Any) or any(map(_takes_text, get_args(kind)))


def _number(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _number(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_number(item) for item in value]
    if isinstance(value, str) and any(map(str.isdigit, value)):
        with suppress(ValueError):
            value = float(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value
