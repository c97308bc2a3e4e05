"""The graph of jobs, and which of them are current.

`workflow/rules/*.smk` is the only declaration of the DAG. It is read here without Snakemake, so
that commands and `lesion.examine` see the graph that an auditor sees.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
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
_NAME_PARTS = ("preset", "study", "split", "agent", "pilot", "run", "experiment")


@dataclass(frozen=True)
class _Rule:
    """The path patterns that a rule declares."""

    inputs: Patterns
    outputs: Patterns
    """Its output files, and the folders that it fills."""
    receipt: str


@cache
def _declared_rules() -> dict[str, _Rule]:
    """Reads the path patterns of each rule from the text of the `.smk` files."""
    rules = {}
    for path in sorted(RULES.glob("*.smk")):
        for name, body in _RULE.findall(path.read_text(encoding="utf-8")):
            named = {directive: _patterns(text) for directive, text in _DIRECTIVE.findall(body)}
            outputs = named["output"] | named["params"]
            receipt = outputs.pop("receipt")
            rules[name] = _Rule(named["input"], outputs, receipt)
    return rules


def _patterns(arguments: str) -> Patterns:
    """Returns the path that each keyword argument of a directive holds, however it is wrapped."""
    call = ast.parse(f"directive({arguments})", mode="eval").body
    assert isinstance(call, ast.Call)
    patterns = {}
    for keyword in call.keywords:
        for node in ast.walk(keyword.value):
            text = getattr(node, "value", None)
            if isinstance(text, str) and text.startswith(("results/", "reports/")):
                patterns[str(keyword.arg)] = text
    return patterns


def _job_name(wildcards: Wildcards) -> str:
    """Returns a name such as `quick/seal/gru/0`."""
    return "/".join(wildcards[key] for key in _NAME_PARTS if key in wildcards)


class Graph:
    """The `jobs` by their labels. Each must be added after those that it reads from."""

    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        self.hashes = Hashes()
        self._producers: dict[str, Job] = {}
        self._paths_under: dict[str, list[str]] = defaultdict(list)
        self._is_current: dict[str, bool] = {}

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
        unread: Collection[str] = (),
    ) -> Job:
        """Adds and returns the rule's job for those values of its wildcards.

        `outside` names the inputs that no job makes, and `unread` those of the rule that the job is
        not handed. A job that spans several `studies` makes each output whose pattern has `{study}`
        once for each of them.
        """
        declared = _declared_rules()[rule]
        inputs = {k: path for k, path in self._inputs(rule, wildcards).items() if k not in unread}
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
            rule=rule,
            name=_job_name(wildcards),
            settings=settings,
            inputs={**inputs, **(outside or {})},
            outputs=outputs,
            receipt=_filled(declared.receipt, wildcards),
            import_path=list(import_path),
            device=device,
            folder_receipts={path: self._producers[path].receipt for path in folders},
        )
        self.jobs[job.label] = job
        for path in (job.receipt, *outputs.values()):
            self._producers[path] = job
            for folder in PurePosixPath(path).parents:
                self._paths_under[str(folder)].append(path)
        return job

    def _inputs(self, rule: str, wildcards: Wildcards) -> dict[str, str]:
        """Returns the paths that a job reads from other jobs, by the names that its step uses."""
        inputs = {}
        for name, pattern in _declared_rules()[rule].inputs.items():
            for prefix, path in self.produced_paths(pattern, wildcards).items():
                inputs[prefix + name] = path
        return inputs

    def produced_paths(self, pattern: str, wildcards: Wildcards) -> dict[str, str]:
        """Returns the paths of a pattern that some job makes. A wildcard that is not given stands
        for all of its values, and those values are the path's key, as in `gru/0/`."""
        path = _filled(pattern, wildcards)
        literals = _WILDCARD.split(path)[::2]  # the text around the wildcards that are left
        if len(literals) == 1:
            return {"": path} if path in self._producers else {}
        regex = re.compile("([^/]+)".join(map(re.escape, literals)))
        folder = literals[0].rpartition("/")[0]
        matches = map(regex.fullmatch, self._paths_under[folder])
        return {"/".join([*match.groups(), ""]): match[0] for match in matches if match}

    def producer(self, path: str) -> Job | None:
        """Returns the job that makes a file, a folder or a receipt."""
        return self._producers.get(path)

    def job_of(self, rule: str, wildcards: Wildcards) -> Job:
        """Returns the job of a rule for the values of its wildcards."""
        label = f"{rule} {_job_name(wildcards)}"
        if label not in self.jobs:
            raise LesionError(f"the configured studies have no job '{label}'.")
        return self.jobs[label]

    def before(self, job: Job) -> list[Job]:
        """Returns the jobs whose outputs the job reads."""
        producers = filter(None, map(self.producer, job.inputs.values()))
        return list({earlier.label: earlier for earlier in producers}.values())

    def differences(self, job: Job) -> list[Difference]:
        """Lists how the job differs from its receipt. A split counts as it will be written."""
        return differences(job, self.hashes, self.splits_of(job))

    def splits_of(self, job: Job) -> dict[str, str]:
        """Returns the hashes of the splits (files of seed ranges) that the job reads, by path. They
        are known before the files are written."""
        return {
            earlier.outputs["split"]: content_hash(json_bytes(earlier.settings))
            for earlier in self.before(job)
            if earlier.rule == "split"
        }

    def is_current(self, job: Job) -> bool:
        """Whether the job matches its receipt, and all jobs before it match theirs."""
        if job.label not in self._is_current:
            before = self.before(job)
            if job.rule in TRAINING:  # a split that must only be rewritten leaves it current
                before = [earlier for earlier in before if earlier.rule != "split"]
            upstream = all(map(self.is_current, before))
            self._is_current[job.label] = upstream and not self.differences(job)
        return self._is_current[job.label]

    def has_finished(self) -> bool:
        """Whether each job that was stale when it was planned now matches its receipt."""
        hashes = Hashes()
        return all(
            self.is_current(job) or not differences(job, hashes) for job in self.jobs.values()
        )

    def rules_before(self, rule: str, wildcards: Wildcards) -> list[str]:
        """Returns the rules that a job would read from. It need not have been added yet."""
        paths = self._inputs(rule, wildcards).values()
        return list(dict.fromkeys(self._producers[path].rule for path in paths))

    def rule_edges(self) -> dict[str, list[str]]:
        """Returns, for each rule, the rules that it reads from."""
        edges: dict[str, dict[str, None]] = {}
        for job in self.jobs.values():
            edges.setdefault(job.rule, {}).update(
                {earlier.rule: None for earlier in self.before(job)}
            )
        # In one order, whichever agent comes first, and each rule after those that it reads from.
        order = TopologicalSorter({rule: sorted(edges[rule]) for rule in sorted(edges)})
        return {rule: sorted(edges[rule]) for rule in order.static_order()}


def _filled(pattern: str, wildcards: Wildcards) -> str:
    """Fills in the given wildcards, and leaves the others as they are."""
    return _WILDCARD.sub(lambda match: wildcards.get(match[1], match[0]), pattern)
