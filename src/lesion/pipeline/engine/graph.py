"""The graph of jobs, and which of them are current.

`workflow/rules/*.smk` is the only declaration of the DAG. It is read here without Snakemake, so
that commands and `lesion.examine` see the graph that an auditor sees.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath
from typing import Any

from lesion.bundled import RULES
from lesion.errors import LesionError
from lesion.files import content_hash, json_bytes
from lesion.pipeline.engine.receipts import Difference, differences
from lesion.pipeline.engine.usage import Hashes
from lesion.pipeline.job import TRAINING, Job

_RULE = re.compile(r"^rule (\w+):\n((?: .*\n)+)", re.MULTILINE)
_DIRECTIVE = re.compile(r"^ {4}(input|output|params):\n((?: {8}.*\n)+)", re.MULTILINE)
Patterns = dict[str, str]
"""Paths with wildcards, by the name under which the rule's step gets them."""
Wildcards = Mapping[str, str]
_WILDCARD = re.compile(r"\{(\w+)\}")
_NAMING = ("preset", "study", "split", "agent", "pilot", "run", "experiment")


@dataclass(frozen=True)
class _Rule:
    inputs: Patterns
    outputs: Patterns
    """With the folders that it fills."""
    receipt: str


@cache
def _declared_rules() -> dict[str, _Rule]:
    """The path patterns of each rule, read from the text of the `.smk` files."""
    found = {}
    for path in sorted(RULES.glob("*.smk")):
        for name, body in _RULE.findall(path.read_text(encoding="utf-8")):
            named = {directive: _patterns(text) for directive, text in _DIRECTIVE.findall(body)}
            outputs = named["output"] | named["params"]
            receipt = outputs.pop("receipt")
            found[name] = _Rule(named["input"], outputs, receipt)
    return found


def _patterns(arguments: str) -> Patterns:
    call = ast.parse(f"directive({arguments})", mode="eval").body
    assert isinstance(call, ast.Call)
    return {
        str(keyword.arg): text
        for keyword in call.keywords
        for node in ast.walk(keyword.value)
        if isinstance(text := getattr(node, "value", None), str)
        if text.startswith(("results/", "reports/"))
    }


def _job_name(wildcards: Wildcards) -> str:
    """Returns a name such as `quick/seal/gru/0`."""
    return "/".join(wildcards[key] for key in _NAMING if key in wildcards)


class Graph:
    """Jobs are added in order, each after those that it reads from."""

    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        self.hashes = Hashes()
        self._producers: dict[str, Job] = {}
        self._under: dict[str, list[str]] = defaultdict(list)
        self._current: dict[str, bool] = {}

    def add(
        self,
        rule: str,
        wildcards: Wildcards,
        settings: dict[str, Any],
        outside: Mapping[str, str] | None = None,
        *,
        studies: Iterable[str] = (),
        import_path: Iterable[str] = (),
        device: str = "cpu",
    ) -> Job:
        """`outside` names the inputs that no job makes. A job of no one study makes an output that
        has that wildcard for each of the `studies`."""
        declared = _declared_rules()[rule]
        inputs = self._inputs(rule, wildcards)
        outputs = {}
        for name, pattern in declared.outputs.items():
            path = _filled(pattern, wildcards)
            if "{study}" in path:
                for study in studies:
                    outputs[f"{study}/{name}"] = _filled(path, {"study": study})
            else:
                outputs[name] = path
        folders = [path for path in inputs.values() if not PurePosixPath(path).suffix]
        job = Job(
            rule,
            _job_name(wildcards),
            settings,
            {**inputs, **(outside or {})},
            outputs,
            _filled(declared.receipt, wildcards),
            list(import_path),
            device,
            {path: self._producers[path].receipt for path in folders},
        )
        self.jobs[job.label] = job
        for path in (job.receipt, *outputs.values()):
            self._producers[path] = job
            for folder in PurePosixPath(path).parents:
                self._under[str(folder)].append(path)
        return job

    def _inputs(self, rule: str, wildcards: Wildcards) -> dict[str, str]:
        """Returns the paths that a job reads from other jobs, by the names that its step uses."""
        inputs = {}
        for name, pattern in _declared_rules()[rule].inputs.items():
            for prefix, path in self.made(pattern, wildcards).items():
                inputs[prefix + name] = path
        return inputs

    def made(self, pattern: str, wildcards: Wildcards) -> dict[str, str]:
        """The paths of that pattern which some job makes, by the values of its other wildcards,
        each followed by a slash."""
        path = _filled(pattern, wildcards)
        start, *rest = _WILDCARD.split(path)
        if not rest:
            return {"": path} if path in self._producers else {}
        regex = re.compile("([^/]+)".join(map(re.escape, [start, *rest[1::2]])))
        found = map(regex.fullmatch, self._under[start.rpartition("/")[0]])
        return {"/".join([*match.groups(), ""]): match[0] for match in found if match}

    def producer(self, path: str) -> Job | None:
        return self._producers.get(path)

    def job_of(self, rule: str, wildcards: Wildcards) -> Job:
        """Returns the job of a rule for the values of its wildcards."""
        label = f"{rule} {_job_name(wildcards)}"
        if label not in self.jobs:
            raise LesionError(f"the configured studies have no job '{label}'.")
        return self.jobs[label]

    def before(self, job: Job) -> list[Job]:
        found = filter(None, map(self.producer, job.inputs.values()))
        return list({earlier.label: earlier for earlier in found}.values())

    def differences(self, job: Job) -> list[Difference]:
        """Between the job and its receipt. A split counts as it will be written."""
        return differences(job, self.hashes, self.splits_of(job))

    def splits_of(self, job: Job) -> dict[str, str]:
        """The hashes of the splits that it reads, which are known before they are written."""
        splits = (one for one in self.before(job) if one.rule == "split")
        return {one.outputs["split"]: content_hash(json_bytes(one.settings)) for one in splits}

    def is_current(self, job: Job) -> bool:
        """Its receipt matches, and so do those of all jobs before it. Training outlasts a split
        that is only written again."""
        if job.label not in self._current:
            outlasted = "split" if job.rule in TRAINING else None
            before = (one for one in self.before(job) if one.rule != outlasted)
            upstream = all(map(self.is_current, before))
            self._current[job.label] = upstream and not self.differences(job)
        return self._current[job.label]

    def has_finished(self) -> bool:
        """Whether each job that was stale when it was planned now matches its receipt."""
        hashes = Hashes()
        return all(self.is_current(j) or not differences(j, hashes) for j in self.jobs.values())

    def rules_before(self, rule: str, wildcards: Wildcards) -> list[str]:
        """Returns the rules that a job would read from. It need not have been added yet."""
        paths = self._inputs(rule, wildcards).values()
        return list(dict.fromkeys(self._producers[path].rule for path in paths))

    def rule_edges(self) -> dict[str, list[str]]:
        """For each rule, the rules that it reads from."""
        edges: dict[str, dict[str, None]] = {}
        for job in self.jobs.values():
            edges.setdefault(job.rule, {}).update({one.rule: None for one in self.before(job)})
        return {rule: list(earlier) for rule, earlier in edges.items()}


def _filled(pattern: str, wildcards: Wildcards) -> str:
    return _WILDCARD.sub(lambda match: wildcards.get(match[1], match[0]), pattern)
