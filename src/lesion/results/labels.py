"""Plain names for conditions, their levels and claims, in place of the study's keys."""

from collections.abc import Mapping

from lesion.agents.base import STATE
from lesion.experiments.battery import VERDICT_CONDITIONS
from lesion.experiments.intervention import intervention_of
from lesion.results.records import Source
from lesion.study.conditions import CONTROL, Condition, Point, levels, spell

_UNSAID = ("site", "into", "donor")  # an edit's own label says these
_SWEPT = {"at": "once", "every": "periodically"}


def source_labels(sources: Mapping[str, Source], own: Mapping[str, str]) -> dict[str, str]:
    """By name. `own` are the study's; two that would read alike get their names added."""
    found = {name: own.get(name) or _label(name, source) for name, source in sources.items()}
    shown = [text for name, text in found.items() if name not in VERDICT_CONDITIONS]
    return {
        name: f"{text} ({name})" if shown.count(text) > 1 else text for name, text in found.items()
    }


def level_text(swept: Point) -> str:
    """As in "sigma 2" and "at 50%"; a part of the observation goes by its name."""
    named = ("part", "key", "variable", "change")
    return ", ".join(
        k if v is True else spell(v) if k in named else f"{k} {spell(v)}" for k, v in swept.items()
    )


def _label(name: str, source: Source) -> str:
    if name == CONTROL:
        return "no edit"
    if source.kind == "analysis":
        return name
    condition = Condition.parse(source.entry)
    first, *_ = every = levels(condition)
    words = []
    if condition.do:
        edits = [intervention_of(condition, level)[0] for level in every]
        labels = {edit.plain_label.replace("{site}", _site(edit.site)) for edit in edits}
        words.append(labels.pop() if len(labels) == 1 and all(labels) else name)
    fixed = {key: value for key, value in first.settings.items() if key not in first.swept}
    words += [_when(key, fixed.pop(key)) for key in ("at", "every") if key in fixed]
    words += [text for key, text in _SWEPT.items() if key in first.swept and condition.do]
    words += ["at the decision"] * (condition.during == "decision")
    details = [level_text({key: value for key, value in fixed.items() if key not in _UNSAID})]
    details += [f"{condition.checkpoint} checkpoint"] * (condition.checkpoint != "selected")
    detail = ", ".join(filter(None, details))
    if not words:
        return detail or f"another {' and '.join(first.swept)}"
    return " ".join(words) + f" ({detail})" * bool(detail)


def _site(site: str) -> str:
    return STATE if site == STATE else site.removeprefix("embedder.").removesuffix(".resadd_out")


def _when(key: str, value: int | str) -> str:
    if key == "every":
        return "at every step" if value == 1 else f"every {value} steps"
    moments = {"decision": "at the decision", "50%": "halfway"}
    return moments.get(str(value), f"at step {value}" if isinstance(value, int) else f"at {value}")
