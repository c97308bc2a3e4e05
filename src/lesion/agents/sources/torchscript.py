"""TorchScript files, which are programs. torchscript_agent.py plays them."""

import io
import re
import zipfile
from contextlib import suppress

from lesion.agents.base import Agent
from lesion.agents.sources.base import AgentFile
from lesion.agents.sources.exported import ExportSource
from lesion.agents.sources.pickles import GIVE_TRUST
from lesion.errors import LesionError
from lesion.tasks.base import Task

_FILE_ACCESS = rb"\.(save|from_file)\("
_SUFFIXES_OF_DATA = (".zip", ".onnx", ".safetensors")


class TorchScriptSource(ExportSource):
    """A file that `torch.jit.save` wrote."""

    def recognises(self, file: AgentFile) -> bool:
        return "constants.pkl" in file.members

    def build(self, file: AgentFile, task: Task) -> Agent:
        from lesion.agents.sources.torchscript_agent import TorchScriptAgent

        if not file.trust:
            _check_harmless(file)
        return TorchScriptAgent(file, task, self)


def _check_harmless(file: AgentFile) -> None:
    """Refuses a program that passes for data, or that plainly opens files. It is no sandbox."""
    if file.path.suffix.lower() in _SUFFIXES_OF_DATA:
        raise LesionError(f"{file.path} is TorchScript, a program, despite its name. {GIVE_TRUST}")
    # Loading reports any damage.
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(file.content)) as archive:
        for name in archive.namelist():
            if name.endswith(".py") and re.search(_FILE_ACCESS, archive.read(name)):
                raise LesionError(f"{file.path} has code that reads or writes files. {GIVE_TRUST}")
