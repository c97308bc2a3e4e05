"""The JSON Schema of a study file, for editors, with the built-in parts' options."""

from typing import Any

from lesion.agents.encoder import ENCODERS
from lesion.agents.memory import MEMORIES
from lesion.builtin import TASKS
from lesion.experiments.analysis import ANALYSES
from lesion.experiments.intervention import INTERVENTIONS
from lesion.study.fields import Settings
from lesion.study.model import Study
from lesion.study.registry import Registry

Schema = dict[str, Any]
_REGISTRIES: dict[str, Registry[Any]] = {
    "AgentSettings": MEMORIES,
    "EncoderSettings": ENCODERS,
    "Condition": INTERVENTIONS,
    "Analysis": ANALYSES,
}


def study_schema() -> Schema:
    schema = Study.model_json_schema()
    for section, registry in _REGISTRIES.items():
        entry = schema["$defs"][section]
        entry["allOf"] = [
            {
                "if": {"properties": {registry.key: {"const": name}}, "required": [registry.key]},
                "then": _any_of(
                    [
                        _options(part, entry, section == "Condition")
                        for part in _forms(registry, name)
                    ]
                ),
            }
            for name in registry.names()
        ]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _forms(registry: Registry[Any], name: str) -> list[type[Settings]]:
    """The part, and the forms of it that built-in tasks have."""
    special = (task.analyses.get(name) for task in TASKS.values() if registry is ANALYSES)
    return [registry.find(one) for one in (name, *special) if one]


def _any_of(schemas: list[Schema]) -> Schema:
    return {"anyOf": schemas} if len(schemas) > 1 else schemas[0]


def _options(part: type[Settings], entry: Schema, sweeps: bool) -> Schema:
    own = part.model_json_schema()
    options = own["properties"]
    if sweeps:
        options = {
            k: {"anyOf": [one, {"type": "array", "items": one}]} for k, one in options.items()
        }
    return {
        "properties": {**dict.fromkeys(entry["properties"], True), **options},
        "required": own.get("required", []),
        "additionalProperties": False,
    }
