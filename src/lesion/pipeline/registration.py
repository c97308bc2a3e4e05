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
    """Its wording; None if it was registered before wording was covered."""
    presets: list[str] = []


class Entry(Record):
    """What one `lesion register` froze. Each claim stands once, unless a preset changes it."""

    presets: dict[str, _Terms]
    claims: list[_FrozenClaim]
    findings: dict[str, dict[str, JsonValue]] | None = None
    """The findings by preset, and then by their wording. This and `task_code` are None in an entry
    from before they were covered."""
    task_code: Used | None = None

    @classmethod
    def of(cls, file: StudyFile, task_code: Used, played: list[Seeds]) -> Self:
        """Freezes the study as it stands. `played` are the test seeds that it has met already."""
        presets, findings = {}, {}
        claims: list[_FrozenClaim] = []
        for preset, written in file.presets.items():
            study = canonical(written)
            had_results = any(overlap(study.splits.test, seeds) for seeds in played)
            presets[preset] = _terms(study, had_results)
            findings[preset] = {text: _frozen_finding(study, text) for text in study.findings}
            for name in study.claims:
                same = [claim for claim in claims if claim == _frozen(study, name, claim.presets)]
                if same:
                    same[0].presets.append(preset)
                else:
                    claims.append(_frozen(study, name, [preset]))
        return cls(presets=presets, claims=claims, findings=findings, task_code=task_code)

    def claims_under(self, preset: str) -> dict[str, _FrozenClaim]:
        return {claim.name: claim for claim in self.claims if preset in claim.presets}

    def changed_code(self, import_path: list[str]) -> list[str]:
        """Returns the modules and files of the task that have changed since this entry."""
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
        """Reads a study's registration, which has no entry if the study was never registered."""
        path = cls.path_of(file)
        if not path.exists():
            return cls(entries=[])
        try:
            return cls(**migrate_registration(read_json(path)))
        except UNREADABLE:
            raise LesionError(f"{path} is damaged; restore it from git.") from None

    def add(self, entry: Entry, file: StudyFile) -> None:
        self.entries.append(entry)
        self.save(self.path_of(file), NEWEST_FORMAT)


def standing(file: StudyFile, preset: str) -> Standing:
    """Returns how the study's claims and findings stand to its registration, under this preset."""
    entries = [entry for entry in Registration.of(file).entries if preset in entry.presets]
    study = file.study(preset)
    if not entries:
        new = Status.NEW
        return Standing(dict.fromkeys(study.claims, new), dict.fromkeys(study.findings, new))
    study = canonical(study)
    entry = _entry_that_counts(entries, preset, study.splits.test)
    terms = entry.presets[preset]
    frozen = entry.claims_under(preset)
    changed_code = entry.changed_code(file.import_path)
    same_terms = terms == _terms(study, terms.had_results) and not changed_code
    claims = {}
    for name in study.claims:
        status = _claim_status(study, frozen[name], same_terms) if name in frozen else Status.NEW
        claims[name] = Status.NEW if terms.had_results and status.is_registered else status
    ever_registered = dict.fromkeys(name for each in entries for name in each.claims_under(preset))
    frozen_findings = entry.findings[preset] if entry.findings else {}
    return Standing(
        claims=claims,
        findings={
            text: _finding_status(study, text, frozen_findings, claims) for text in study.findings
        },
        withdrawn=[name for name in ever_registered if name not in study.claims],
        withdrawn_findings=[text for text in frozen_findings if text not in study.findings],
        changed_code=changed_code,
        after_results=entries[-1].presets[preset].had_results,
        covers_code=entry.task_code is not None,
    )


def _entry_that_counts(entries: list[Entry], preset: str, test: Seeds) -> Entry:
    """Returns the last entry that was made before its test, preferring one for these test seeds.
    If all came after their test, it returns the first."""
    in_time = [entry for entry in entries if not entry.presets[preset].had_results]
    for entry in reversed(in_time):
        if overlap(entry.presets[preset].test, test):
            return entry
    return in_time[-1] if in_time else entries[0]


def _claim_status(study: Study, then: _FrozenClaim, same_terms: bool) -> Status:
    """Returns whether a registered claim is unchanged, reworded or changed. `same_terms` says that
    the task, its code, the seeds and the selection are as registered."""
    now = _frozen(study, then.name, then.presets)
    if not same_terms or (now.claim, now.experiments) != (then.claim, then.experiments):
        return Status.CHANGED
    return Status.REGISTERED if then.says in (None, now.says) else Status.REWORDED


def _finding_status(
    study: Study, text: str, frozen: Mapping[str, JsonValue], claims: dict[str, Status]
) -> Status:
    """Returns a finding's status. It is registered only if its wording is, and all of its
    claims."""
    now = _frozen_finding(study, text)
    if frozen.get(text) != now:
        return Status.CHANGED if text in frozen or now in frozen.values() else Status.NEW
    statuses = [claims[name] for name in study.findings[text].claims]
    if Status.CHANGED in statuses:
        return Status.CHANGED
    return Status.NEW if Status.NEW in statuses else Status.REGISTERED


def _terms(study: Study, had_results: bool) -> _Terms:
    own = {name: _plain(each.evaluation) for name, each in study.agents.items() if each.evaluation}
    return _Terms(
        test=study.splits.test,
        validation=study.splits.validation,
        selection=study.selection.model_dump(),
        seeds=study.seeds,
        task=_plain(study.task),
        variants={name: _plain(variant) for name, variant in study.variants.items()},
        evaluation=_plain(study.evaluation) | ({"agents": own} if own else {}),
        had_results=had_results,
    )


def _frozen(study: Study, name: str, presets: list[str]) -> _FrozenClaim:
    """Returns the study's claim of that name in the form that a registration stores."""
    claim = study.claims[name]
    experiments = {**(study.conditions or {}), **(study.analyses or {})}
    sources = [gap.source for gap in claim.gaps if gap.source in experiments]
    named = {source: _plain(experiments[source]) for source in sources}
    return _FrozenClaim(
        name=name, claim=_plain(claim), experiments=named, says=claim.says, presets=presets
    )


def _frozen_finding(study: Study, text: str) -> JsonValue:
    """Returns a finding as a registration stores it: with the figures that give its size."""
    finding = study.findings[text]
    figures: JsonValue = {label: _plain(study.published[label]) for label in finding.published}
    return _plain(finding) | ({"published": figures} if figures else {})


def _plain(settings: Settings) -> dict[str, JsonValue]:
    """Returns settings as JSON without their defaults, so that a later version's new key changes
    nothing."""
    return json.loads(
        settings.model_dump_json(exclude_defaults=True, exclude={"agents", "training", "says"})
    )
