"""`lesion why` prints the tree of jobs behind a file or a claim."""

import json
from collections.abc import Iterator
from pathlib import Path

import typer

from lesion.files import FORMAT
from lesion.pipeline.engine import Kept
from lesion.pipeline.verify.why import Node, why_claim, why_file
from lesion.results.wording import settings_text
from lesion.study.config import Project

_FILES_SHOWN, _SETTINGS_SHOWN = 3, 200


def show_chain(subject: str, claim: str | None, preset: str | None, as_json: bool) -> None:
    """Prints the jobs behind a file, or behind a claim of the study `subject`."""
    if claim is None:
        node = why_file(Path(subject))
    else:
        node = why_claim(preset or Project({}).preset, subject, claim)
    text = json.dumps({"format": FORMAT, **node}, indent=2) if as_json else "\n".join(_tree(node))
    typer.echo(text)


def _tree(node: Node) -> Iterator[str]:
    """Yields the lines of a node and of all that it came from, drawn as a tree."""
    title, *details = _lines(node)
    children = node.get("from", [])
    yield title
    for line in details:
        yield f"│ {line}" if children else f"  {line}"
    for child in children:
        first, *rest = _tree(child)
        branch, indent = ("└─ ", "   ") if child is children[-1] else ("├─ ", "│  ")
        yield branch + first
        yield from (indent + line for line in rest)


def _lines(node: Node) -> Iterator[str]:
    """Yields a node's title, and then its details."""
    if "claim" in node:
        yield f"claim {node['claim']}"
        yield f"states: {_brief(node['statement'])}"
        yield f"result: {_brief(node['result'])}"
        return
    if "told_above" in node:
        yield f"{node['job']} (see above)"
    elif "job" in node:
        yield node["job"]
    elif any(path.startswith(("results/", "reports/")) for path in node["files"]):
        yield "NO RECEIPT says what made this"
    else:
        yield "from outside the workflow"
    yield from (f"{path} HAS CHANGED since" for path in node["changed"])
    if "told_above" in node:
        return
    files = list(node["files"].items())
    yield from (f"{path}  sha256 {digest[:12]}" for path, digest in files[:_FILES_SHOWN])
    if len(files) > _FILES_SHOWN:
        yield f"and {len(files) - _FILES_SHOWN} more files"
    if "job" in node:
        yield from _job_lines(node)


def _job_lines(node: Node) -> Iterator[str]:
    """Yields what a job's receipt says of its settings, its code and the files that it used."""
    settings = node["settings"]
    if node["job"].startswith("split "):
        yield f"seeds [{settings['start']:,}, {settings['stop']:,})"
        return
    selection = node.get("selection")
    if selection and selection["selected"]:
        rule = ", then ".join(selection["rule"] or ["its owner, outside the workflow"])
        yield f"selected by {rule}: {settings_text(selection['selected'])}"
        if selection["tuned"]:
            yield f"picked by pilots: {settings_text(selection['tuned'])}"
    if brief := _brief(settings):
        yield f"settings: {brief}"
    yield f"code: {node['code']['fingerprint'][:12]}, of {len(node['code']['modules'])} modules"
    if node["used"]:
        yield f"used: {', '.join(node['used'])[:_SETTINGS_SHOWN]}"
    if node["kept"]:
        yield str(Kept(**node["kept"]))


def _brief(settings: Node) -> str:
    """Returns the settings that have a value, on one line of limited length."""
    text = settings_text({k: v for k, v in settings.items() if v not in (None, "", {}, [])})
    return text if len(text) <= _SETTINGS_SHOWN else f"{text[:_SETTINGS_SHOWN]}… (--json has all)"
