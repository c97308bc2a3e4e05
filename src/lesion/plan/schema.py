"""The JSON Schema of a study file, for editors, with the built-in parts' options."""

from collections.abc import Callable
from typing import Any

from lesion.agents.encoder import encoder_class
from lesion.agents.memory import memory_class
from lesion.experiments.analysis import analysis_class
from lesion.experiments.intervention import intervention_class
from lesion.parts import builtin_names
from lesion.study.fields import Settings
from lesion.study.model import Study

Schema = dict[str, Any]
_PARTS: list[tuple[str, str, str, Callable[[str], type[Settings]]]] = [
    ("AgentSettings", "memory", "lesion.agents.memories", memory_class),
    ("EncoderSettings", "name", "lesion.agents.encoders", encoder_class),
    ("Condition", "do", "lesion.experiments.interventions", intervention_class),
    ("Analysis", "do", "lesion.experiments.analyses", analysis_class),
]


def study_schema() -> Schema:
    schema = Study.model_json_schema()
    for section, key, package, find in _PARTS:
        entry = schema["$defs"][section]
        entry["allOf"] = [
            _options_of(key, name, find(name), entry, sweeps=section == "Condition")
            for name in builtin_names(package)
        ]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _options_of(key: str, name: str, part: type[Settings], entry: Schema, sweeps: bool) -> Schema:
    own = part.model_json_schema()
    options = own["properties"]
    if sweeps:
        options = {
            k: {"anyOf": [one, {"type": "array", "items": one}]} for k, one in options.items()
        }
    return {
        "if": {"properties": {key: {"const": name}}, "required": [key]},
        "then": {
            "properties": {**dict.fromkeys(entry["properties"], True), **options},
            "required": own.get("required", []),
            "additionalProperties": False,
        },
    }
