"""The step that runs a user's own trainer, and follows its output and the files that it uses."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from lesion.errors import LesionError
from lesion.pipeline.job import OWN_LOG, Context
from lesion.pipeline.local_modules import code_of
from lesion.pipeline.progress import TRAINER_SAYS
from lesion.pipeline.specs import CommandSpec
from lesion.pipeline.stopping import signal_name
from lesion.study.command import OUT, filled
from lesion.study.secrets import resolve

_TRACER = Path(__file__).with_name("command_tracer.py")
_SECONDS_BETWEEN_LOOKS = 0.05
_LAST_LINES = 5  # of the output, shown if the trainer fails
_LARGEST_SCRIPT = 100_000  # bytes
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


def train(job: Context) -> None:
    """Runs the command until it ends. The run's folder then holds whatever it has written there."""
    spec, folder = job.spec(CommandSpec), job.outputs["run"].absolute()
    folder.mkdir(exist_ok=True)
    _take_in_siblings(folder)
    shutil.rmtree(folder)  # a failed attempt's files must not pass for new ones
    folder.mkdir()
    started = time.time()
    words = filled(resolve(spec.command), {**resolve(spec.values), OUT: str(folder)})
    _note_named_files(job, words)
    with TemporaryDirectory(prefix="lesion-") as scratch:
        status, last_lines = _run(words, Path(scratch), job)
        if not Path(scratch, "events").stat().st_size:
            _note_by_reading(job, words, started)
    _take_in_siblings(folder)
    if status:
        how = (
            f"was ended by {signal_name(-status)}" if status < 0 else f"failed with status {status}"
        )
        kept = f" Until the next attempt, what it wrote is in {os.path.relpath(folder)}."
        summary = f"the trainer {how}; see {OWN_LOG}.{kept if any(folder.iterdir()) else ''}"
        raise LesionError("\n  ".join([summary, *last_lines]))
    _replace_links(folder)
    if not any(file.is_file() for file in folder.glob("**/[!.]*")):
        raise LesionError(
            f"the trainer finished, but wrote nothing into its folder {{out}}; see {OWN_LOG}."
        )


def _note_named_files(job: Context, words: Iterable[str]) -> None:
    """Notes the words that name files, which a program in any language may read. A Python file
    counts as code, so that a new comment in it changes nothing."""
    others = []
    for word in words:
        if word.endswith(".py") and os.path.isfile(word):  # noqa: PTH113, a word may be too long
            job.note_event("open", [str(Path(word).absolute()), "r", os.O_RDONLY], [])
        else:
            others.append(word)
    job.note_event("subprocess.Popen", ["", others], [])


def _note_by_reading(job: Context, words: list[str], started: float) -> None:
    """Notes the code that the command and its shell scripts name or import, and the files that any
    of it names. That has to do if no Python process was followed, as when a script sets PYTHONPATH
    anew. A file that has changed since the trainer `started` is its own."""
    for file in [Path(word) for word in words if os.path.isfile(word)]:  # noqa: PTH113
        if file.suffix in ("", ".sh") and file.stat().st_size < _LARGEST_SCRIPT:
            words = [*words, *_words_in(file)]
    scripts = [Path(word) for word in words if word.endswith(".py")]
    modules = [word for flag, word in pairwise(words) if flag == "-m"]
    folders = [Path(word) for word in words if os.path.isdir(word)]  # noqa: PTH112
    code = code_of(scripts, modules, folders)
    named = {*words, *(word for file in code for word in _words_in(file))}
    files = [word for word in sorted(named) if os.path.isfile(word)]  # noqa: PTH113
    read = [file for file in files if Path(file).stat().st_mtime < started]
    _note_named_files(job, [*read, *map(str, code)])


def _words_in(file: Path) -> list[str]:
    return re.findall(r"[\w./-]+", file.read_text("utf-8", "replace"))


def _run(words: list[str], scratch: Path, job: Context) -> tuple[int, list[str]]:
    """Runs the command, and returns its exit status and the last lines of its output.

    Output and events go through files, since a helper process that outlives the trainer would hold
    a pipe open.
    """
    output_path, events_path = scratch / "output", scratch / "events"
    shutil.copyfile(_TRACER, scratch / "sitecustomize.py")
    environment, words = _environment(), list(words)
    while _ASSIGNMENT.match(words[0]) and len(words) > 1:
        name, _, environment[name] = words.pop(0).partition("=")
    environment["PYTHONPATH"] = os.pathsep.join(
        filter(None, [str(scratch), environment.get("PYTHONPATH")])
    )
    last_lines = deque[str](maxlen=_LAST_LINES)
    with ExitStack() as stack:
        sink = stack.enter_context(output_path.open("ab"))
        events_path.touch()
        output, events = (
            _Tail(stack.enter_context(p.open("rb"))) for p in (output_path, events_path)
        )
        try:
            process = subprocess.Popen(
                words, env=environment, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink
            )
        except OSError as error:
            raise LesionError(f"the trainer '{words[0]}' cannot start: {error.strerror}.") from None
        status = None
        while status is None:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            status = process.poll()
            for event in events.new_lines():
                job.note_event(*json.loads(event))
            for line in output.new_lines(to_the_end=status is not None):
                last_lines.append(_COLOUR.sub("", line))
                job.show_progress(TRAINER_SAYS + last_lines[-1])
    return status, list(last_lines)


def _environment() -> dict[str, str]:
    """Returns the job's variables, without those that are lesion's own. `python` is to be the one
    that runs lesion, even if its environment has not been activated."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("LESION_")
    }
    return inherited | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
        "PYTHONUNBUFFERED": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }


class _Tail:
    """Reads a file that another process is still writing."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._unfinished = file, b""

    def new_lines(self, to_the_end: bool = False) -> Iterator[str]:
        """Yields the lines that have been finished since the last call. A progress bar's carriage
        return ends one too."""
        text = self._unfinished + self._file.read() + (b"\n" if to_the_end else b"")
        *lines, self._unfinished = re.split(rb"[\r\n]", text)
        return (line.decode(errors="replace") for line in lines if line.strip())


def _take_in_siblings(folder: Path) -> None:
    """Moves into the folder what was saved as `{out}.zip` or `{out}_final.pt`."""
    for sibling in list(folder.parent.glob(f"{folder.name}?*")):
        sibling.rename(folder / sibling.name)


def _replace_links(folder: Path) -> None:
    """Replaces each link by a copy, but for one to a folder above it. The folder is about to move,
    which would break them."""
    for link in [path for path in folder.rglob("*") if path.is_symlink()]:
        target = link.resolve()
        link.unlink()
        if target.is_file():
            shutil.copyfile(target, link)
        elif target.is_dir() and not link.resolve().is_relative_to(target):
            shutil.copytree(target, link, ignore_dangling_symlinks=True)
