"""Lists a study's jobs. Each gets only the settings that can change its outputs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lesion.agents.encoder import ENCODERS
from lesion.agents.memory import MEMORIES
from lesion.builtin import TASKS
from lesion.experiments.battery import VERDICT_CONDITIONS
from lesion.plan.checked import CheckedStudy
from lesion.plan.graph import Graph
from lesion.plan.subjects import CheckedSubject
from lesion.provenance.files import file_hash
from lesion.provenance.job import Job
from lesion.study.agents import AgentSettings
from lesion.study.model import RANDOM_POLICY
from lesion.study.training import method_module
from lesion.tasks.opening import task_modules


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
        self._root = f"results/{self.name}"
        self.splits = {name: self._split(name, bounds) for name, bounds in self._study.splits}
        self.training: dict[str, Job] = {}
        self._locks: dict[str, str] = {}
        self.experiments: dict[str, Job] = {}
        for name, subject in checked.subjects.items():
            for seed in subject.runs:
                self._add_run(subject, seed, f"{name}/{seed}")
        self.selection = self._add("gather", {}, self._locks, {"selection": "selection.json"})
        self.audit = self._audit()
        self.statistics = self._statistics()
        self.claims = self._claims()
        self.figures = self._figures()
        self.replay = self._replay()

    def _add(
        self,
        rule: str,
        settings: dict[str, Any],
        inputs: dict[str, str],
        outputs: dict[str, str],
        part: str = "",
        modules: list[str] | None = None,
        device: str = "cpu",
    ) -> Job:
        return self._graph.add(
            rule,
            f"{self.name}/{part}".rstrip("/"),
            settings=settings,
            inputs=inputs,
            outputs={name: f"{self._root}/{path}" for name, path in outputs.items()},
            receipt=f"{self._root}/receipts/{rule}/{part}".rstrip("/") + ".json",
            modules=modules or [],
            import_path=self.checked.import_path,
            device=device,
        )

    def _split(self, name: str, bounds: tuple[int, int]) -> str:
        settings = {"name": name, "start": bounds[0], "stop": bounds[1]}
        return self._add("split", settings, {}, {"split": f"splits/{name}.json"}, name).outputs[
            "split"
        ]

    def _add_run(self, checked: CheckedSubject, seed: int, run: str) -> None:
        weights = checked.runs[seed]
        if checked.subject.agent.trained:
            self.training[run] = self._train(checked, seed, run)
            weights = {"run": self.training[run].outputs["run"]}
        hashes = self._add("hash", {}, weights, {"hashes": f"locks/{run}/hashes.json"}, run)
        scores = {"run": weights["run"]} if "run" in weights else {}
        lock = self._add(
            "select",
            self._study.selection.model_dump() if scores else {},
            {**hashes.outputs, **scores},
            {"lock": f"locks/{run}/selection.json"},
            run,
        )
        self._locks[run] = lock.outputs["lock"]
        self.experiments[run] = self._experiment(checked, seed, run)

    def _train(self, checked: CheckedSubject, seed: int, run: str) -> Job:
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
        inputs = {name: self.splits[name] for name in ("train", "validation")}
        modules = [*checked.modules, *checked.task_modules, method_module(subject.training.method)]
        modules += (
            [type(part).__module__ for part in (MEMORIES.of(other), ENCODERS.of(other.encoder))]
            if other
            else []
        )
        return self._add(
            "train", _sorted(settings), inputs, {"run": f"runs/{run}"}, run, modules, self._device
        )

    def _experiment(self, checked: CheckedSubject, seed: int, run: str) -> Job:
        subject = checked.subject
        conditions = self.checked.experiments_of(subject.name, "condition")
        analyses = self.checked.experiments_of(subject.name, "analysis")
        settings = {
            "seed": seed,
            "task": _sorted(subject.task.model_dump()),
            "reach": checked.reach,
            "adapter": subject.agent.adapter,
            "options": _sorted(subject.agent.options),
            "sampled": self._study.evaluation.actions == "sampled",
            "conditions": {name: experiment.settings for name, experiment in conditions.items()},
            "analyses": {name: experiment.settings for name, experiment in analyses.items()},
        }
        inputs = {name: self.splits[name] for name in ("validation", "test")}
        files = {
            "episodes": "episodes.parquet",
            "measures": "measures.parquet",
            "levels": "levels.json",
        }
        methods = [m for e in (*conditions.values(), *analyses.values()) for m in e.methods]
        return self._add(
            "experiment",
            settings,
            {"lock": self._locks[run], **inputs},
            {name: f"experiments/{run}/{file}" for name, file in files.items()},
            run,
            [*checked.modules, *checked.task_modules, *(type(m).__module__ for m in methods)],
            "cpu" if subject.agent.adapter else self._device,  # an adapter picks its own
        )

    def _audit(self) -> Job:
        settings = {
            "tasks": {
                name: _sorted(task.model_dump()) for name, task in self._study.tasks().items()
            },
            "training": _sorted(self._study.training.task),
            "trains": bool(self.training),
        }
        modules = [*task_modules(self._study.task), *self._drawing()]
        return self._add("audit", settings, self.splits, {"audit": "audit"}, modules=modules)

    def _drawing(self) -> list[str]:
        """The modules that draw the task. Finding them by making it would import MiniGrid."""
        task = self._study.task
        if task.id in TASKS and not task.wrapped:
            return [TASKS[task.id]["gymnasium"].partition(":")[0]]
        return task_modules(task, rendered=True)

    def _statistics(self) -> Job:
        settings = {
            "runs": list(self.experiments),
            "variants": {name: s.subject.variant for name, s in self.checked.subjects.items()},
            "margin": self._study.verdicts.margin,
            "aimless": [
                name
                for name, one in self.checked.subjects.items()
                if one.subject.agent.adapter == RANDOM_POLICY
            ],
        }
        inputs = {
            f"{run}/{name}": path
            for run, job in self.experiments.items()
            for name, path in job.outputs.items()
        }
        files = ["episodes.parquet", "measures.parquet", "levels.json", "estimates.csv"]
        files += ["analyses.csv", "by_cue.csv", "per_run.csv", "verdicts.csv", "reliance.csv"]
        outputs = {file.partition(".")[0]: file for file in files}
        return self._add("statistics", settings, {**inputs, **self.audit.outputs}, outputs)

    def _claims(self) -> Job:
        settings = self._study.model_dump(mode="json", include={"claims", "published"})
        trained = [name for name, s in self.checked.subjects.items() if s.subject.agent.trained]
        inputs = {
            name: self.statistics.outputs[name] for name in ("episodes", "measures", "levels")
        }
        outputs = {"claims": "claims.csv", "published": "published.csv"}
        settings |= {"trained": trained, "registered": self.checked.standing.registered}
        return self._add("claims", settings, inputs, outputs)

    def _figures(self) -> Job:
        tables = ("estimates", "analyses", "by_cue", "per_run", "levels")
        inputs = {name: self.statistics.outputs[name] for name in tables}
        inputs |= {f"run/{run}": job.outputs["run"] for run, job in self.training.items()}
        reports = f"reports/{self.checked.preset}"
        return self._graph.add(
            "figures",
            self.name,
            settings={},
            inputs={**inputs, **self.selection.outputs, **self.audit.outputs, **self.fonts},
            outputs={"figures": f"{reports}/figures/{self.checked.name}"},
            receipt=f"{reports}/receipts/figures/{self.checked.name}.json",
        )

    def _replay(self) -> Job:
        """A study with no intervention of its own gets a note that there is nothing to show."""
        edits = [
            name
            for name, experiment in self.checked.experiments.items()
            if experiment.kind == "condition"
            and experiment.methods
            and name not in VERDICT_CONDITIONS
        ]
        inputs = {name: self.splits[name] for name in ("validation", "test")}
        inputs |= {f"lock/{run}": path for run, path in self._locks.items()}
        inputs["episodes"] = self.statistics.outputs["episodes"]
        runs = {run: job.settings for run, job in self.experiments.items()}
        modules = [module for job in self.experiments.values() for module in job.code]
        reports = f"reports/{self.checked.preset}"
        return self._graph.add(
            "replay",
            self.name,
            settings={
                "runs": runs,
                "edits": edits,
                "name": self.checked.name,
                "template": template_hash("replay.html"),
            },
            inputs={**inputs, **self.fonts},
            outputs={"replay": f"{reports}/replays/{self.checked.name}"},
            receipt=f"{reports}/receipts/replay/{self.checked.name}.json",
            modules=[*modules, *self._drawing()],
            import_path=self.checked.import_path,
            device=self._device if all(run["adapter"] is None for run in runs.values()) else "cpu",
        )


def template_hash(name: str) -> str:
    return file_hash(Path(__file__).parents[1] / "report" / "templates" / name)


def _architecture(agent: AgentSettings) -> dict[str, Any]:
    encoder = {"name": agent.encoder.name, **ENCODERS.of(agent.encoder).model_dump()}
    own = {"memory": agent.memory, "encoder": encoder, "width": agent.width}
    return {**own, **MEMORIES.of(agent).model_dump()}


def _sorted(settings: Any) -> Any:
    """Where the order of keys means nothing, changing it should rebuild nothing."""
    if not isinstance(settings, dict):
        return settings
    return {key: _sorted(value) for key, value in sorted(settings.items())}
