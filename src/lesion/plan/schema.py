"""The JSON Schema of a study file, for editors, with the built-in parts' options."""

from typing import Any

from lesion.agents.encoder import ENCODERS
from lesion.agents.memory import MEMORIES
from lesion.experiments.analysis import ANALYSES
from lesion.experiments.intervention import INTERVENTIONS
from lesion.study.family import Family
from lesion.study.fields import Settings
from lesion.study.model import Study

Schema = dict[str, Any]
_FAMILIES: dict[str, Family[Any]] = {
    "AgentSettings": MEMORIES,
    "EncoderSettings": ENCODERS,
    "Condition": INTERVENTIONS,
    "Analysis": ANALYSES,
}


def study_schema() -> Schema:
    schema = Study.model_json_schema()
    for section, family in _FAMILIES.items():
        entry = schema["$defs"][section]
        entry["allOf"] = [
            _options_of(family.key, name, family.find(name), entry, sweeps=section == "Condition")
            for name in family.names()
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
