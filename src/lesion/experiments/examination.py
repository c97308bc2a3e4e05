"""Runs one run's conditions and analyses, and keeps their results as tables."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa

from lesion.experiments.abilities import Unavailable
from lesion.experiments.analysis import ANALYSES, Exhibit, Measure
from lesion.experiments.lab import Lab
from lesion.experiments.playing import Played, play_level
from lesion.provenance.files import write_json
from lesion.provenance.tables import write_groups, write_table
from lesion.study.conditions import CONTROL, Analysis, Condition
from lesion.study.sweeps import label, levels

_LEVEL = ("level", pa.string())
_MEASURES = pa.schema(
    [(name, pa.string()) for name in ("analysis", "level", "cue", "metric", "kind")]
    + [(name, pa.float64()) for name in ("value", "count", "spread")]
)


class Examination:
    def __init__(self, lab: Lab, tell: Callable[[str], None]) -> None:
        self._lab, self._tell = lab, tell
        self.played: dict[tuple[str, ...], pa.Table] = {}
        """The episodes of each condition and level."""
        self._measures: list[dict[str, Any]] = []
        self.exhibits: dict[str, Any] = {}
        self.levels: list[dict[str, Any]] = []
        """Every level that was asked for, with the reason if it is n/a."""

    def run_control(self) -> None:
        with self._level("condition", CONTROL, {}, {}, None):
            self._keep(CONTROL, "", Played(self._lab, self._lab, self._lab.test.control).columns())

    def run_condition(self, name: str, condition: Condition) -> None:
        for level in levels(condition):
            self._tell(f"{name} {label(level.swept)}")
            with self._level("condition", name, level.swept, level.settings, condition.do):
                self._keep(
                    name,
                    label(level.swept),
                    play_level(self._lab, name, condition, level).columns(),
                )

    def run_analysis(self, name: str, settings: Analysis) -> None:
        self._tell(name)
        analysis = ANALYSES.of(settings)
        reason, measures = "too few episodes reach this point.", []
        try:
            analysis.check(self._lab.test.abilities)
            everything = list(analysis.measure(self._lab))
            measures = [one for one in everything if isinstance(one, Measure)]
            for exhibit in (one for one in everything if isinstance(one, Exhibit)):
                self.exhibits[name] = exhibit.data
        except Unavailable as error:
            reason = str(error)
        found = [*analysis.levels(), *(measure.level for measure in measures)]
        for level in {label(level): level for level in found}.values():
            with self._level("analysis", name, level, level, settings.do):
                rows = [asdict(measure) for measure in measures if measure.level == level]
                if not rows:
                    raise Unavailable(reason)
                self._measures += [{**row, "analysis": name, "level": label(level)} for row in rows]

    def write(self, folder: Path, notes: dict[str, Any]) -> None:
        folder.mkdir(exist_ok=True)
        tables = list(self.played.values())
        schema = pa.unify_schemas([rows.schema for rows in tables] or [pa.schema([_LEVEL])])
        write_groups(folder / "episodes.parquet", schema, self.played.items())
        write_table(folder / "measures.parquet", self.measures())
        told = any(rows["success"].null_count < len(rows) for rows in tables)
        own = {"tells_success": told, "levels": self.levels, "exhibits": self.exhibits}
        write_json(folder / "levels.json", notes | own)

    def measures(self) -> pa.Table:
        return pa.Table.from_pylist(self._measures, _MEASURES)

    def _keep(self, condition: str, level: str, columns: dict[str, Any]) -> None:
        count = len(columns["episode"])
        names = {"condition": pa.repeat(condition, count), "level": pa.repeat(level, count)}
        self.played[condition, level] = pa.table({**names, **columns})

    @contextmanager
    def _level(
        self, kind: str, name: str, swept: dict[str, Any], settings: dict[str, Any], do: str | None
    ) -> Iterator[None]:
        entry = {"kind": kind, "name": name, "do": do, "level": label(swept), "swept": swept}
        try:
            yield
            reason = None
        except Unavailable as error:
            reason = str(error)
        self.levels.append({**entry, "settings": settings, "unavailable": reason})
