"""Registration freezes claims before their test; a claim that differs from it is exploratory."""

import json
from pathlib import Path
from typing import Any

from lesion.errors import LesionError
from lesion.files import read_json
from lesion.pipeline.checks.canonical import canonical
from lesion.study.claims import Claim, Standing
from lesion.study.fields import Settings
from lesion.study.file import StudyFile
from lesion.study.model import Study


def registration_path(file: StudyFile) -> Path:
    return file.path.with_name(f"{file.name}.registered.json")


def freeze(file: StudyFile) -> dict[str, Any]:
    """Each claim stands once, unless a preset changes it."""
    claims: list[dict[str, Any]] = []
    presets = {}
    for preset, written in file.presets.items():
        study = canonical(written)
        presets[preset] = {**_terms(study), "had_results": _has_results(file, preset)}
        for name, claim in study.claims.items():
            entry = {"name": name, **_frozen(study, claim)}
            known = next(
                (one for one in claims if {**one, "presets": 0} == {**entry, "presets": 0}), None
            )
            if known is None:
                claims.append(known := {**entry, "presets": []})
            known["presets"].append(preset)
    return {"presets": presets, "claims": claims}


def standing(file: StudyFile, preset: str) -> Standing:
    path, study = registration_path(file), canonical(file.study(preset))
    if not path.exists():
        return Standing(False, [], [], False)
    try:
        frozen = read_json(path)
        terms = frozen["presets"].get(preset, {})
        claims = {one["name"]: one for one in frozen["claims"] if preset in one["presets"]}
        same = [
            name
            for name, claim in study.claims.items()
            if _holds(terms, _terms(study)) and _holds(claims.get(name, {}), _frozen(study, claim))
        ]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise LesionError(f"{path} is damaged; restore it from git.") from None
    withdrawn = [name for name in claims if name not in study.claims]
    return Standing(True, same, withdrawn, terms.get("had_results", False))


def _terms(study: Study) -> dict[str, Any]:
    """What every claim's meaning rests on."""
    return {
        "test": list(study.splits.test),
        "validation": list(study.splits.validation),
        "selection": study.selection.model_dump(),
        "seeds": study.seeds,
        "task": _plain(study.task),
        "variants": {name: _plain(variant) for name, variant in study.variants.items()},
        "evaluation": _plain(study.evaluation),
    }


def _frozen(study: Study, claim: Claim) -> dict[str, Any]:
    """A claim with the conditions that it names: editing one of those changes what it says."""
    sections = {**(study.conditions or {}), **(study.analyses or {})}
    names = [gap.source for gap in (claim, claim.minus) if gap]
    used = {name: _plain(sections[name]) for name in names if name in sections}
    return {"claim": _plain(claim), "experiments": used}


def _plain(settings: Settings) -> dict[str, Any]:
    """Without defaults, so that a key added in a later version changes nothing."""
    return json.loads(settings.model_dump_json(exclude_defaults=True, exclude={"agents"}))


def _holds(frozen: dict[str, Any], now: dict[str, Any]) -> bool:
    return all(frozen.get(key) == value for key, value in now.items())


def _has_results(file: StudyFile, preset: str) -> bool:
    return Path("results", preset, file.name, "experiments").exists()
