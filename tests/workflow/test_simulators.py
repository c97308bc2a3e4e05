"""JAX tasks and agents go through the real workflow, which forks its jobs."""

import shutil

import pytest
from builders import ROOT, pdf_text, read
from projects import PDF, bare

pytestmark = pytest.mark.slow


def test_a_flax_agent_goes_from_its_weights_to_a_pdf(tmp_path):
    project = bare(tmp_path / "mine")
    for name in ("flax_ppo.py", "flax_adapter.py", "memory_chain.py"):
        shutil.copy(ROOT / "examples" / name, project.folder)
    project.run("python flax_ppo.py --updates 20 --save-every 20 --out run")
    output = project.run(
        "lesion examine --env gymnax:make --option env_id=MemoryChain-bsuite --episodes 200 "
        "--labels memory_chain.py --agent flax_adapter.py --agent run/*.msgpack --out study"
    )
    assert "fork" not in output  # JAX warns of one after it has started its threads
    folder = project.folder / "study"
    verdicts = read(folder / "results/quick/examine", "verdicts").set_index("question")["verdict"]
    assert verdicts.to_dict() == {
        **dict.fromkeys(["needs-memory", "stores-cue", "uses-cue"], "yes"),
        **dict.fromkeys(["memoryless-suffices", "task-leaks"], "no"),
    }
    assert "What does this agent use in MemoryChain-bsuite?" in pdf_text(folder / PDF)


def test_the_example_adapter_is_short():
    lines = (ROOT / "examples/flax_adapter.py").read_text().splitlines()
    assert len([line for line in lines if line]) <= 20
