import fcntl

import pytest
from projects import Project


@pytest.fixture(scope="session")
def built(tmp_path_factory, worker_id):
    """The tiny project, built once for all workers at `--cores 8`. Tests take copies."""
    base = tmp_path_factory.getbasetemp()
    shared = base if worker_id == "master" else base.parent
    with (shared / "built.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (shared / "built").exists():
            Project.create(shared / "built").run("snakemake --cores 8 report")
    return Project(shared / "built")


@pytest.fixture
def project(built, tmp_path):
    return built.copy(tmp_path / "a project")
