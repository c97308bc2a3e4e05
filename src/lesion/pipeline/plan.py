"""Lists a project's jobs. Each gets only the settings that can change its outputs."""

from collections.abc import Mapping, Sequence
from functools import partial

from lesion.errors import SettingError, unknown
from lesion.pipeline import specs
from lesion.pipeline.checks.study import CheckedStudy, check_study
from lesion.pipeline.checks.subjects import CheckedSubject
from lesion.pipeline.engine import Graph
from lesion.pipeline.job import Job, sorted_keys
from lesion.pipeline.specs import RunSpec, Spec
from lesion.results.records import Environment
from lesion.study.conditions import AnalysisEntry, Condition, Point
from lesion.study.config import Project
from lesion.study.file import StudyFile
from lesion.study.model import RANDOM_POLICY, RESERVED_PREFIX
from lesion.study.task import TaskSettings

_PILOT_SEED = 2**31 - 1  # no run's, or that run would have been picked for its luck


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
        self._inputs = sorted(self._study.inputs)
        self._sampled = self._study.evaluation.actions == "sampled"
        splits = [specs.SplitSpec(name=n, start=a, stop=b) for n, (a, b) in self._study.splits]
        self.splits = {split.name: self._add("split", split, split=split.name) for split in splits}
        self.pilots: dict[str, Job] = {}
        self.training: dict[str, Job] = {}
        self.controls: dict[str, Job] = {}
        """By run, such as `gru/0`."""
        self.playing: list[Job] = []
        """The controls and the experiments."""
        self._runs: dict[str, RunSpec] = {}
        for subject in checked.subjects.values():
            for number, values in enumerate(subject.pilots):
                self._add_pilot(subject, number, values)
            for seed in subject.runs:
                self._add_run(subject, seed)
        self.selection = self._add("gather", Spec())
        self._add("audit", self._audit())
        self.statistics = self._add("statistics", self._statistics())
        self.claims = self._add("claims", self._claims())
        report = self._study.report
        figures = specs.FiguresSpec(labels=report.labels, featured=report.figures or [])
        self.figures = self._add("figures", figures, self.fonts)
        ours = all(run.adapter is None for run in self._runs.values())
        device = self._device if ours else "cpu"
        self.replay = self._add("replay", self._replay(), self.fonts, device)

    def _add(
        self,
        rule: str,
        spec: Spec,
        outside: Mapping[str, str] | None = None,
        device: str = "cpu",
        **wildcards: str,
    ) -> Job:
        wildcards |= {"preset": self.checked.preset, "study": self.checked.name}
        return self._graph.add(
            rule,
            wildcards,
            spec.settings(),
            outside,
            import_path=self.checked.import_path,
            device=device,
        )

    def _add_pilot(self, checked: CheckedSubject, number: int, values: Point) -> None:
        """It has the protocol's steps, whatever the agent's own."""
        subject, run = checked.subject, dict(self._training(checked, _PILOT_SEED))
        steps = self._study.training_under(subject.variant).steps
        run["training"] = subject.training.model_copy(update={"steps": steps})
        written = subject.written if subject.training.recipe else []
        spec = specs.PilotSpec(**run, values=values, written=written)
        job = self._add("pilot", spec, device=self._device, agent=subject.name, pilot=str(number))
        self.pilots[f"{subject.name}/{number}"] = job

    def _add_run(self, checked: CheckedSubject, seed: int) -> None:
        agent, name = checked.subject.agent, f"{checked.subject.name}/{seed}"
        add = partial(self._add, agent=checked.subject.name, run=str(seed))
        if agent.trained:
            self.training[name] = add("train", self._training(checked, seed), device=self._device)
        add("hash", Spec(), checked.runs[seed])
        add("select", specs.SelectSpec(selection=self._study.selection if agent.trained else None))

        spec = self._runs[name] = self._testing(checked, seed)
        names = [*spec.conditions, *spec.analyses]
        battery = [one for one in names if one.startswith(RESERVED_PREFIX)]
        device = "cpu" if agent.adapter else self._device  # an adapter picks its own
        self.controls[name] = add("control", spec.only(battery, ()), device=device)
        self.playing.append(self.controls[name])
        for one in (one for one in names if one not in battery):
            own = spec.only(
                [one], self.checked.experiments_of(checked.subject.name)[one].names_read
            )
            self.playing.append(add("experiment", own, device=device, experiment=one))
        add("collect", specs.CollectSpec(order=names))

    def _training(self, checked: CheckedSubject, seed: int) -> specs.TrainSpec:
        subject = checked.subject
        return specs.TrainSpec(
            seed=seed,
            task=subject.task.without_names().changed(subject.training.task),
            agent=subject.agent,
            match=self._study.matched_by(subject.agent),
            times=subject.agent.times,
            training=subject.training,
            sampled=self._sampled,
            inputs=self._inputs,
            selection=self._study.selection if len(checked.pilots) > 1 else None,
        )

    def _testing(self, checked: CheckedSubject, seed: int) -> RunSpec:
        subject = checked.subject
        entries = {n: one.entry for n, one in self.checked.experiments_of(subject.name).items()}
        return RunSpec(
            seed=seed,
            task=_in_order(subject.task),
            **dict(checked.loader) | {"options": sorted_keys(checked.loader.options)},
            inputs=self._inputs,
            conditions={n: one for n, one in entries.items() if isinstance(one, Condition)},
            analyses={n: one for n, one in entries.items() if isinstance(one, AnalysisEntry)},
        )

    def _audit(self) -> specs.AuditSpec:
        tasks = self._study.tasks()
        return specs.AuditSpec(
            tasks={name: _in_order(task.without_names()) for name, task in tasks.items()},
            training={name: sorted_keys(self._study.training_under(name).task) for name in tasks},
            trains=bool(self.training),
            pictured=[variants[0] for variants in self._study.environments().values()],
            inputs=self._inputs,
        )

    def _statistics(self) -> specs.StatisticsSpec:
        subjects = {name: one.subject for name, one in self.checked.subjects.items()}
        sources = {name: one.source() for name, one in self.checked.experiments.items()}
        environments, asked = {}, "comparison" in self._study.model_fields_set
        for name, variants in self._study.environments().items():
            own = {key: one.source() for key, one in self.checked.by_environment[name].items()}
            differing = {key: one for key, one in own.items() if one != sources[key]}
            environments[name] = Environment(variants=variants, sources=differing)
        return specs.StatisticsSpec(
            runs=list(self.controls),
            variants={name: one.variant for name, one in subjects.items()},
            sources=sources,
            variables=self._study.task.variables,
            margin=self._study.verdicts.margin,
            aimless=[name for name, one in subjects.items() if one.agent.adapter == RANDOM_POLICY],
            environments=environments,
            compared=len(environments) > 1 or asked or any(one.swept for one in subjects.values()),
            comparison=self._study.comparison,
            origins=self._origins(),
        )

    def _origins(self) -> dict[str, str]:
        """Two agents have the same runs if they load the same files, or are trained alike."""
        first: dict[str, str] = {}
        origins = {}
        for name, checked in self.checked.subjects.items():
            trained = checked.subject.agent.trained
            made_by = (self._training(checked, 0).settings(), checked.pilots) if trained else None
            origins[name] = first.setdefault(repr((made_by, checked.runs)), name)
        return {name: origin for name, origin in origins.items() if origin != name}

    def _claims(self) -> specs.ClaimsSpec:
        return specs.ClaimsSpec(
            claims={n: c.model_copy(update={"says": ""}) for n, c in self._study.claims.items()},
            published=self._study.published,
            trained=[name for name, s in self.checked.subjects.items() if s.subject.agent.trained],
            standing=self.checked.standing.claims,
        )

    def _replay(self) -> specs.ReplaySpec:
        own = {n: e for n, e in self.checked.experiments.items() if e.kind == "condition"}
        edits = [n for n, e in own.items() if e.methods and not n.startswith(RESERVED_PREFIX)]
        name, inputs = self.checked.name, self._inputs
        return specs.ReplaySpec(name=name, runs=self._runs, edits=edits, inputs=inputs)


def _in_order(task: TaskSettings) -> TaskSettings:
    return task.model_copy(update={"options": sorted_keys(task.options)})


class Plan:
    """Every job of the configured studies and of their report, under `--config` overrides."""

    def __init__(self, overrides: Mapping[str, object]) -> None:
        project = Project(overrides)
        self.preset, self.pin_instructions = project.preset, project.pin_instructions
        study_files = [StudyFile(path) for path in project.paths]
        for file in study_files:
            if self.preset not in file.presets:
                cause = unknown(f"preset for {file.path}:", self.preset, file.presets)
                raise project.mistake(SettingError(("preset",), cause))
        self.graph = Graph()
        self.studies = [
            StudyJobs(self.graph, check_study(file, self.preset), project.device, project.fonts)
            for file in study_files
        ]
        self.whole = project.whole
        self.suffix = "" if project.whole else "-" + "+".join(file.name for file in study_files)
        """Sets a subset's report apart from the whole one."""
        self.pdf = add_pdf(self.graph, self.studies, self.suffix)


def add_pdf(graph: Graph, studies: list[StudyJobs], suffix: str = "") -> Job:
    """The job that reports on these studies."""
    preset = studies[0].checked.preset
    wildcards = {"preset": preset, "suffix": suffix}
    checked = [jobs.checked for jobs in studies]
    spec = specs.PdfSpec(
        preset=preset,
        studies={one.name: one.study for one in checked},
        registrations={one.name: one.standing for one in checked},
        rules={
            **graph.rule_edges(),
            "pdf": graph.rules_before("pdf", wildcards),
            "report": ["pdf"],
        },
    )
    fonts, path = studies[0].fonts, checked[0].import_path
    return graph.add(
        "pdf", wildcards, spec.settings(), fonts, studies=spec.studies, import_path=path
    )
