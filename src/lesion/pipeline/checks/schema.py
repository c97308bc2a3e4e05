"""The JSON Schema of a study file, for editors, with the built-in parts' options."""

import ast
from inspect import cleandoc, getsource
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core.core_schema import ModelSchema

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
    "AnalysisEntry": ANALYSES,
}


class _Described(GenerateJsonSchema):
    """Gives each key the docstring under its field. pydantic's `use_attribute_docstrings` would
    read them at import, which takes longer than most jobs."""

    def model_schema(self, schema: ModelSchema) -> Schema:
        own = super().model_schema(schema)
        for model in (one for one in schema["cls"].__mro__ if issubclass(one, Settings)):
            for pair in pairwise(ast.parse(getsource(model)).body[0].body):  # type: ignore[attr-defined]
                match pair:
                    case ast.AnnAssign(ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                        own["properties"].get(key, {}).setdefault("description", cleandoc(text))
        return own


def study_schema() -> Schema:
    """The study model's schema, in which each built-in part's name brings in its options."""
    schema = Study.model_json_schema(schema_generator=_Described)
    for section, registry in _REGISTRIES.items():
        entry, cases = schema["$defs"][section], []
        for name in registry.names():
            forms = [_options(one, entry, section == "Condition") for one in _forms(registry, name)]
            named = {"properties": {registry.key: {"const": name}}, "required": [registry.key]}
            cases.append({"if": named, "then": {"anyOf": forms} if len(forms) > 1 else forms[0]})
        entry["allOf"] = cases
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _forms(registry: Registry[Any], name: str) -> list[type[Settings]]:
    """The part, and the forms of it that built-in tasks have."""
    special = (task.analyses.get(name) for task in TASKS.values() if registry is ANALYSES)
    return [registry.find(one) for one in (name, *special) if one]


def _options(part: type[Settings], entry: Schema, sweeps: bool) -> Schema:
    own = part.model_json_schema(schema_generator=_Described)
    options = own["properties"]
    if sweeps:
        options = {k: {"anyOf": [v, {"type": "array", "items": v}]} for k, v in options.items()}
    return {
        "properties": {**dict.fromkeys(entry["properties"], True), **options},
        "required": own.get("required", []),
        "additionalProperties": False,
    }
