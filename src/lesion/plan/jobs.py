"""Lists a study's jobs. Each gets only the settings that can change its outputs."""

from collections.abc import Mapping, Sequence
from typing import Any

from lesion.agents.encoder import ENCODERS
from lesion.agents.memory import MEMORIES
from lesion.plan.checked import CheckedStudy
from lesion.plan.graph import Graph
from lesion.plan.subjects import CheckedSubject
from lesion.provenance.job import Job
from lesion.study.agents import AgentSettings
from lesion.study.model import RANDOM_POLICY, RESERVED_PREFIX

_SECTIONS = {"conditions": "condition", "analyses": "analysis"}


class StudyJobs:
    """Adds the jobs of one study to a graph, from its splits to its figures."""

    def __init__(
        self,
        graph: Graph,
        checked: CheckedStudy,
        device: str | None = None,
        fonts: Sequence[str] = (),
    ) -> None:
        self._device = device or checked.study.device
        self.fonts = {f"font/{i}": path for i, path in enumerate(fonts)}
        self.checked, self._graph, self._study = checked, graph, checked.study
        self.name = f"{checked.preset}/{checked.name}"
        # Left out when empty, so that receipts of format 1 still match.
        self._declared = {"inputs": sorted(self._study.inputs)} if self._study.inputs else {}
        self.splits = {name: self._split(name, bounds) for name, bounds in self._study.splits}
        self.training: dict[str, Job] = {}
        self.controls: dict[str, Job] = {}
        """By run, such as `gru/0`."""
        self.playing: list[Job] = []
        """The controls and the experiments."""
        self._runs: dict[str, dict[str, Any]] = {}
        for subject in checked.subjects.values():
            for seed in subject.runs:
                self._add_run(subject, seed)
        self.selection = self._add("gather", {})
        self._audit()
        self.statistics = self._statistics()
        self.claims = self._claims()
        self.figures = self._add("figures", {}, self.fonts)
        self.replay = self._replay()

    def _add(
        self,
        rule: str,
        settings: dict[str, Any],
        outside: Mapping[str, str] | None = None,
        device: str = "cpu",
        **wildcards: str,
    ) -> Job:
        wildcards |= {"preset": self.checked.preset, "study": self.checked.name}
        return self._graph.add(
            rule, wildcards, settings, outside, import_path=self.checked.import_path, device=device
        )

    def _split(self, name: str, bounds: tuple[int, int]) -> str:
        settings = {"name": name, "start": bounds[0], "stop": bounds[1]}
        return self._add("split", settings, split=name).outputs["split"]

    def _add_run(self, checked: CheckedSubject, seed: int) -> None:
        agent, name = checked.subject.agent, f"{checked.subject.name}/{seed}"
        run: dict[str, Any] = {"agent": checked.subject.name, "run": str(seed)}
        if agent.trained:
            settings = self._training(checked, seed)
            self.training[name] = self._add("train", settings, device=self._device, **run)
        self._add("hash", {}, checked.runs[seed], **run)
        self._add("select", self._study.selection.model_dump() if agent.trained else {}, **run)

        settings = self._runs[name] = self._testing(checked, seed)
        names = [one for section in _SECTIONS for one in settings[section]]
        battery = [one for one in names if one.startswith(RESERVED_PREFIX)]
        device = "cpu" if agent.adapter else self._device  # an adapter picks its own
        self.controls[name] = self._add("control", _only(settings, battery), device=device, **run)
        self.playing.append(self.controls[name])
        for one in (one for one in names if one not in battery):
            own = _only(settings, [one])
            self.playing.append(self._add("experiment", own, device=device, experiment=one, **run))
        self._add("collect", {"order": names}, **run)

    def _training(self, checked: CheckedSubject, seed: int) -> dict[str, Any]:
        subject = checked.subject
        other = self._study.agents[subject.agent.match] if subject.agent.match else None
        settings = {
            "seed": seed,
            "task": subject.task.changed(subject.training.task).model_dump(exclude={"metrics"}),
            "agent": _architecture(subject.agent),
            "match": other and _architecture(other),
            "times": subject.agent.times,
            "training": subject.training.model_dump(exclude={"task"}),
            "sampled": self._study.evaluation.actions == "sampled",
        }
        return _sorted(settings | self._declared)

    def _testing(self, checked: CheckedSubject, seed: int) -> dict[str, Any]:
        subject = checked.subject
        return {
            "seed": seed,
            "task": _sorted(subject.task.model_dump()),
            "reach": checked.reach,
            "adapter": subject.agent.adapter,
            "options": _sorted(subject.agent.options),
            "sampled": self._study.evaluation.actions == "sampled",
            **self._declared,
            **{
                section: {
                    name: experiment.settings
                    for name, experiment in self.checked.experiments_of(subject.name, kind).items()
                }
                for section, kind in _SECTIONS.items()
            },
        }

    def _audit(self) -> Job:
        settings = {
            "tasks": {
                name: _sorted(task.model_dump()) for name, task in self._study.tasks().items()
            },
            "training": _sorted(self._study.training.task),
            "trains": bool(self.training),
        }
        return self._add("audit", settings | self._declared)

    def _statistics(self) -> Job:
        settings = {
            "runs": list(self.controls),
            "variants": {name: s.subject.variant for name, s in self.checked.subjects.items()},
            "margin": self._study.verdicts.margin,
            "aimless": [
                name
                for name, one in self.checked.subjects.items()
                if one.subject.agent.adapter == RANDOM_POLICY
            ],
        }
        return self._add("statistics", settings)

    def _claims(self) -> Job:
        settings = self._study.model_dump(mode="json", include={"claims", "published"})
        trained = [name for name, s in self.checked.subjects.items() if s.subject.agent.trained]
        settings |= {"trained": trained, "registered": self.checked.standing.registered}
        return self._add("claims", settings)

    def _replay(self) -> Job:
        """A study with no intervention of its own gets a note that there is nothing to show."""
        edits = [
            name
            for name, experiment in self.checked.experiments.items()
            if experiment.kind == "condition"
            and experiment.methods
            and not name.startswith(RESERVED_PREFIX)
        ]
        settings = {"runs": self._runs, "edits": edits, "name": self.checked.name}
        ours = all(run["adapter"] is None for run in self._runs.values())
        device = self._device if ours else "cpu"
        return self._add("replay", settings | self._declared, self.fonts, device)


def _only(settings: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """A run's settings, with only these of its conditions and analyses."""
    kept = {part: {k: v for k, v in settings[part].items() if k in names} for part in _SECTIONS}
    return settings | kept


def _architecture(agent: AgentSettings) -> dict[str, Any]:
    encoder = {"name": agent.encoder.name, **ENCODERS.of(agent.encoder).model_dump()}
    own = {"memory": agent.memory, "encoder": encoder, "width": agent.width}
    return {**own, **MEMORIES.of(agent).model_dump()}


def _sorted(settings: Any) -> Any:
    """Where the order of keys means nothing, changing it should rebuild nothing."""
    if not isinstance(settings, dict):
        return settings
    return {key: _sorted(value) for key, value in sorted(settings.items())}
