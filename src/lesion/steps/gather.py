"""Summarises the runs' selection locks in one file."""

from typing import Any

from lesion.provenance.files import read_json, write_json
from lesion.steps.context import Context


def run(job: Context) -> None:
    agents: dict[str, dict[str, Any]] = {}
    for name, path in job.each("lock").items():
        agent, seed = name.split("/")
        agents.setdefault(agent, {})[seed] = read_json(path)
    write_json(job.outputs["selection"], {"agents": agents})
