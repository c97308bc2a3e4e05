"""Registration freezes claims before their test; a claim that differs from it is exploratory."""

import json
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from lesion.errors import LesionError
from lesion.files import Record
from lesion.pipeline.checks.canonical import canonical
from lesion.study.claims import Standing
from lesion.study.fields import Settings
from lesion.study.file import StudyFile
from lesion.study.model import Study


def registration_path(file: StudyFile) -> Path:
    """Beside the study file."""
    return file.path.with_name(f"{file.name}.registered.json")


class _Terms(Record):
    """What every claim's meaning rests on, under one preset."""

    test: list[int]
    validation: list[int]
    selection: JsonValue
    seeds: list[int]
    task: JsonValue
    variants: JsonValue
    evaluation: JsonValue
    had_results: bool = False


class _Frozen(Record):
    """A claim with the experiments that it names, since editing one changes what it says."""

    name: str
    claim: JsonValue
    experiments: JsonValue
    presets: list[str] = []


class Registration(Record):
    """`<study>.registered.json`. Each claim stands once, unless a preset changes it."""

    presets: dict[str, _Terms]
    claims: list[_Frozen]

    @classmethod
    def of(cls, file: StudyFile) -> Self:
        """The study as it stands."""
        presets, claims = {}, list[_Frozen]()
        for preset, written in file.presets.items():
            study, results = canonical(written), Path("results", preset, file.name, "experiments")
            presets[preset] = _terms(study, had_results=results.exists())
            for name in study.claims:
                known = next((c for c in claims if c == _frozen(study, name, c.presets)), None)
                if known is None:
                    claims.append(known := _frozen(study, name, []))
                known.presets.append(preset)
        return cls(presets=presets, claims=claims)


def standing(file: StudyFile, preset: str) -> Standing:
    """Which of the study's claims are as they were registered, under this preset."""
    path, study = registration_path(file), canonical(file.study(preset))
    if not path.exists():
        return Standing(False, [], [], False)
    try:
        frozen = Registration.load(path)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise LesionError(f"{path} is damaged; restore it from git.") from None
    terms = frozen.presets.get(preset)
    seen = bool(terms and terms.had_results)
    claims = {one.name: one for one in frozen.claims if preset in one.presets}
    same = [name for name in study.claims if name in claims and terms == _terms(study, seen)]
    same = [name for name in same if claims[name] == _frozen(study, name, claims[name].presets)]
    return Standing(True, same, [name for name in claims if name not in study.claims], seen)


def _terms(study: Study, had_results: bool) -> _Terms:
    return _Terms(
        test=list(study.splits.test),
        validation=list(study.splits.validation),
        selection=study.selection.model_dump(),
        seeds=study.seeds,
        task=_plain(study.task),
        variants={name: _plain(variant) for name, variant in study.variants.items()},
        evaluation=_plain(study.evaluation),
        had_results=had_results,
    )


def _frozen(study: Study, name: str, presets: list[str]) -> _Frozen:
    claim, sections = study.claims[name], {**(study.conditions or {}), **(study.analyses or {})}
    sources = [gap.source for gap in (claim, claim.minus) if gap and gap.source in sections]
    used = {source: _plain(sections[source]) for source in sources}
    return _Frozen(name=name, claim=_plain(claim), experiments=used, presets=presets)


def _plain(settings: Settings) -> JsonValue:
    """Without defaults, so that a key added in a later version changes nothing."""
    return json.loads(
        settings.model_dump_json(exclude_defaults=True, exclude={"agents", "training", "says"})
    )
