"""The JSON Schema of a study file, for editors, with the built-in parts' options."""

import ast
from collections.abc import Iterator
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
        described = super().model_schema(schema)
        for model in schema["cls"].__mro__:
            if issubclass(model, Settings):
                for key, text in _field_docstrings(model):
                    described["properties"].get(key, {}).setdefault("description", text)
        return described


def _field_docstrings(model: type[Settings]) -> Iterator[tuple[str, str]]:
    """Yields the name and the docstring of each field that the class itself documents."""
    (definition,) = ast.parse(getsource(model)).body
    assert isinstance(definition, ast.ClassDef)
    for statements in pairwise(definition.body):
        match statements:
            case ast.AnnAssign(ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                yield key, cleandoc(text)


def study_schema() -> Schema:
    """Returns the study model's schema, in which each built-in part's name brings in its
    options."""
    schema = Study.model_json_schema(schema_generator=_Described)
    for section, registry in _REGISTRIES.items():
        entry = schema["$defs"][section]
        cases = []
        for name in registry.names():
            forms = [
                _options(form, entry, sweeps=section == "Condition")
                for form in _classes_of(registry, name)
            ]
            named = {"properties": {registry.key: {"const": name}}, "required": [registry.key]}
            cases.append({"if": named, "then": {"anyOf": forms} if len(forms) > 1 else forms[0]})
        entry["allOf"] = cases
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _classes_of(registry: Registry[Any], name: str) -> list[type[Settings]]:
    """Returns the part's class, and those with which built-in tasks replace it."""
    names = [name]
    if registry is ANALYSES:
        names += [task.analyses[name] for task in TASKS.values() if name in task.analyses]
    return list(map(registry.find, names))


def _options(part: type[Settings], entry: Schema, sweeps: bool) -> Schema:
    """Returns the schema of an entry that names this part. With `sweeps`, each option may be a
    list."""
    schema = part.model_json_schema(schema_generator=_Described)
    options = schema["properties"]
    if sweeps:
        options = {k: {"anyOf": [v, {"type": "array", "items": v}]} for k, v in options.items()}
    return {
        "properties": {**dict.fromkeys(entry["properties"], True), **options},
        "required": schema.get("required", []),
        "additionalProperties": False,
    }
