"""Registration freezes claims before their test. A claim that differs from it is exploratory.

`<study>.registered.json` only grows: registering again adds an entry. For each preset, the entry
that counts is the last one that was made before its test seeds were played.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from lesion.errors import LesionError
from lesion.files import NEWEST_FORMAT, UNREADABLE, Record, read_json
from lesion.pipeline.canonical import canonical
from lesion.pipeline.engine import Used, migrate_registration
from lesion.study.claims import Standing, Status
from lesion.study.fields import Settings
from lesion.study.file import StudyFile
from lesion.study.model import Study
from lesion.study.task import Seeds, overlap


class _Terms(Record):
    """What every claim's meaning rests on, under one preset."""

    test: Seeds
    validation: Seeds
    selection: JsonValue
    seeds: list[int]
    task: JsonValue
    variants: JsonValue
    evaluation: JsonValue
    had_results: bool = False
    """Whether any of these test seeds had been played."""


class _FrozenClaim(Record):
    """A claim with the experiments that it names, since editing one changes what it says."""

    name: str
    claim: JsonValue
    experiments: JsonValue
    says: str | None = None
    """None in format 1, which did not cover it."""
    presets: list[str] = []


class Entry(Record):
    """What one `lesion register` froze. Each claim stands once, unless a preset changes it."""

    presets: dict[str, _Terms]
    claims: list[_FrozenClaim]
    findings: dict[str, dict[str, JsonValue]] | None = None
    """By preset, and then by their wording. None in format 1, and so is `task_code`."""
    task_code: Used | None = None

    @classmethod
    def of(cls, file: StudyFile, task_code: Used, played: list[Seeds]) -> Self:
        """The study as it stands, after those ranges of test seeds have been played."""
        presets, claims, findings = {}, list[_FrozenClaim](), {}
        for preset, written in file.presets.items():
            study = canonical(written)
            had_results = any(overlap(study.splits.test, seeds) for seeds in played)
            presets[preset] = _terms(study, had_results)
            findings[preset] = {text: _plain(one) for text, one in study.findings.items()}
            for name in study.claims:
                known = next((c for c in claims if c == _frozen(study, name, c.presets)), None)
                if known is None:
                    claims.append(known := _frozen(study, name, []))
                known.presets.append(preset)
        return cls(presets=presets, claims=claims, findings=findings, task_code=task_code)

    def claims_under(self, preset: str) -> dict[str, _FrozenClaim]:
        return {one.name: one for one in self.claims if preset in one.presets}

    def changed_code(self, import_path: list[str]) -> list[str]:
        """Those of the task's modules and files that differ now."""
        if self.task_code is None:
            return []
        return self.task_code.changed_since(import_path)


class Registration(Record):
    """A study's entries, the oldest first."""

    entries: list[Entry]

    @staticmethod
    def path_of(file: StudyFile) -> Path:
        return file.path.with_name(f"{file.name}.registered.json")

    @classmethod
    def of(cls, file: StudyFile) -> Self:
        """It has no entry if the study was never registered."""
        if not (path := cls.path_of(file)).exists():
            return cls(entries=[])
        try:
            return cls(**migrate_registration(read_json(path)))
        except UNREADABLE:
            raise LesionError(f"{path} is damaged; restore it from git.") from None

    def add(self, entry: Entry, file: StudyFile) -> None:
        self.entries.append(entry)
        self.save(self.path_of(file), NEWEST_FORMAT)


def standing(file: StudyFile, preset: str) -> Standing:
    """How the study's claims and findings stand to its registration, under this preset."""
    entries = [entry for entry in Registration.of(file).entries if preset in entry.presets]
    study = file.study(preset)
    if not entries:
        new = Status.NEW
        return Standing(dict.fromkeys(study.claims, new), dict.fromkeys(study.findings, new))
    study = canonical(study)
    blind = [entry for entry in entries if not entry.presets[preset].had_results]
    on_these_seeds = [one for one in blind if overlap(one.presets[preset].test, study.splits.test)]
    entry = (on_these_seeds or blind or entries[:1])[-1]
    terms, frozen = entry.presets[preset], entry.claims_under(preset)
    changed_code = entry.changed_code(file.import_path)
    same_terms = terms == _terms(study, terms.had_results) and not changed_code
    claims = {}
    for name in study.claims:
        status = _claim_status(study, frozen[name], same_terms) if name in frozen else Status.NEW
        claims[name] = Status.NEW if terms.had_results and status.is_registered else status
    ever = {name: None for one in entries for name in one.claims_under(preset)}
    worded = entry.findings[preset] if entry.findings else None
    return Standing(
        claims=claims,
        findings={text: _finding_status(study, text, worded, claims) for text in study.findings},
        withdrawn=[name for name in ever if name not in study.claims],
        withdrawn_findings=[text for text in worded or {} if text not in study.findings],
        changed_code=changed_code,
        after_results=entries[-1].presets[preset].had_results,
        covers_code=entry.task_code is not None,
    )


def _claim_status(study: Study, then: _FrozenClaim, same_terms: bool) -> Status:
    now = _frozen(study, then.name, then.presets)
    if not same_terms or (now.claim, now.experiments) != (then.claim, then.experiments):
        return Status.CHANGED
    return Status.REGISTERED if then.says in (None, now.says) else Status.REWORDED


def _finding_status(
    study: Study, text: str, frozen: Mapping[str, JsonValue] | None, claims: dict[str, Status]
) -> Status:
    """A finding is registered only if its wording is, and all of its claims."""
    finding = study.findings[text]
    if frozen is not None and frozen.get(text) != _plain(finding):
        was_there = text in frozen or _plain(finding) in frozen.values()
        return Status.CHANGED if was_there else Status.NEW
    own = [claims[name] for name in finding.claims]
    if Status.CHANGED in own:
        return Status.CHANGED
    return Status.NEW if Status.NEW in own else Status.REGISTERED


def _terms(study: Study, had_results: bool) -> _Terms:
    return _Terms(
        test=study.splits.test,
        validation=study.splits.validation,
        selection=study.selection.model_dump(),
        seeds=study.seeds,
        task=_plain(study.task),
        variants={name: _plain(variant) for name, variant in study.variants.items()},
        evaluation=_plain(study.evaluation),
        had_results=had_results,
    )


def _frozen(study: Study, name: str, presets: list[str]) -> _FrozenClaim:
    claim, sections = study.claims[name], {**(study.conditions or {}), **(study.analyses or {})}
    sources = [gap.source for gap in (claim, claim.minus) if gap and gap.source in sections]
    used = {source: _plain(sections[source]) for source in sources}
    return _FrozenClaim(
        name=name, claim=_plain(claim), experiments=used, says=claim.says, presets=presets
    )


def _plain(settings: Settings) -> JsonValue:
    """Without defaults, so that a key added in a later version changes nothing."""
    return json.loads(
        settings.model_dump_json(exclude_defaults=True, exclude={"agents", "training", "says"})
    )
