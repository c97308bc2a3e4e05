"""The short names of the built-in tasks and parts, each for a `module:Class` as a user writes it.

These are names, not imports: a job loads, and depends on, only the parts that it uses.
"""

from typing import NamedTuple

import gymnasium


class BuiltinTask(NamedTuple):
    """The classes of a built-in task: its fast `batched` form, its form as a Gymnasium environment,
    and the `analyses` that it replaces with a version of its own, by their names."""

    batched: str
    gymnasium: str
    analyses: dict[str, str] = {}


_AGENTS = "lesion.agents"
_EDITS = "lesion.experiments.interventions"
_ANALYSES = "lesion.experiments.analyses"
_QUESTIONS = "lesion.questions"
_DUNGEON = "lesion.replications.dungeon"
_TMAZE = "lesion.replications.tmaze"
_CHEESE = "lesion.replications.cheese"

TASKS = {
    "lesion/Seal-v0": BuiltinTask(f"{_DUNGEON}.seal:Seal", f"{_DUNGEON}.seal:SealEnv"),
    "lesion/TMaze-v0": BuiltinTask(f"{_TMAZE}.task:TMaze", f"{_TMAZE}.env:TMazeEnv"),
    "lesion/Binding-v0": BuiltinTask(
        f"{_DUNGEON}.binding:Binding", f"{_DUNGEON}.binding:BindingEnv"
    ),
    "lesion/Locks-v0": BuiltinTask(f"{_DUNGEON}.locks:Locks", f"{_DUNGEON}.locks:LocksEnv"),
    "lesion/Door-v0": BuiltinTask(f"{_DUNGEON}.door:Door", f"{_DUNGEON}.door:DoorEnv"),
    "lesion/Cheese-v0": BuiltinTask(
        f"{_CHEESE}.task:Cheese",
        f"{_CHEESE}.task:CheeseEnv",
        {"top-k": f"{_CHEESE}.probes:MazeTopK", "difference": f"{_CHEESE}.probes:MazeDifference"},
    ),
}
PARTS = {
    "memory": {
        "elman": f"{_AGENTS}.memories.options:Elman",
        "gru": f"{_AGENTS}.memories.options:Gru",
        "history": f"{_AGENTS}.memories.options:History",
        "lru": f"{_AGENTS}.memories.options:Lru",
        "lstm": f"{_AGENTS}.memories.options:Lstm",
        "mingru": f"{_AGENTS}.memories.options:MinGru",
        "none": f"{_AGENTS}.memories.options:NoMemory",
        "transformer": f"{_AGENTS}.memories.options:Transformer",
    },
    "encoder": {
        "conv": f"{_AGENTS}.encoders.options:Conv",
        "impala": f"{_AGENTS}.encoders.options:Impala",
        "mlp": f"{_AGENTS}.encoders.options:Mlp",
    },
    # The first that recognises a file loads it. TorchScript is a program, so it comes after zips.
    "source": {
        "checkpoint": f"{_AGENTS}.sources.checkpoint:CheckpointSource",
        "sb3": f"{_AGENTS}.sources.sb3:Sb3Source",
        "torchscript": f"{_AGENTS}.sources.torchscript:TorchScriptSource",
        "onnx": f"{_AGENTS}.sources.onnx:OnnxSource",
        "maze": f"{_CHEESE}.policy:MazePolicy",
    },
    "intervention": {
        "block": f"{_EDITS}.ablation:Block",
        "context": f"{_EDITS}.context:Context",
        "direction": f"{_EDITS}.direction:Direction",
        "exchange": f"{_TMAZE}.retrieval:Exchange",
        "reweigh": f"{_TMAZE}.retrieval:Reweigh",
        "fault": f"{_EDITS}.fault:Fault",
        "farther": f"{_CHEESE}.edits:Farther",
        "noise": f"{_EDITS}.ablation:Noise",
        "occlude": f"{_EDITS}.observation:Occlude",
        "patch": f"{_EDITS}.patch:Patch",
        "reset": f"{_EDITS}.ablation:Reset",
        "restore": f"{_EDITS}.ablation:Restore",
        "retarget": f"{_CHEESE}.edits:Retarget",
        "subtract": f"{_CHEESE}.edits:Subtract",
        "subspace": f"{_EDITS}.subspace:Subspace",
        "swap": f"{_EDITS}.observation:Swap",
        "window": f"{_EDITS}.window:Window",
        "zero": f"{_EDITS}.ablation:Zero",
    },
    "analysis": {
        "attention": f"{_ANALYSES}.attention:Attention",
        "attribution": f"{_TMAZE}.retrieval:Attribution",
        "difference": f"{_ANALYSES}.difference:Difference",
        "failures": f"{_TMAZE}.failures:Failures",
        "field": f"{_CHEESE}.behaviour:VectorField",
        "forks": f"{_CHEESE}.behaviour:Forks",
        "layers": f"{_ANALYSES}.layers:Layers",
        "probe": f"{_ANALYSES}.probe:CueProbe",
        "profile": f"{_ANALYSES}.profile:Profile",
        "signature": f"{_TMAZE}.retrieval:Signature",
        "top-k": f"{_ANALYSES}.top_k:TopK",
        "twins": f"{_ANALYSES}.twins:Twins",
        "units": f"{_ANALYSES}.units:Units",
        "variables": f"{_ANALYSES}.variables.analysis:Variables",
    },
    # In the order of page one.
    "question": {
        "needs-memory": f"{_QUESTIONS}.needs_memory:NeedsMemory",
        "task-leaks": f"{_QUESTIONS}.task_leaks:TaskLeaks",
        "memoryless-suffices": f"{_QUESTIONS}.memoryless_suffices:MemorylessSuffices",
        "faults": f"{_QUESTIONS}.faults:Faults",
        "stores-cue": f"{_QUESTIONS}.stores_cue:StoresCue",
        "uses-cue": f"{_QUESTIONS}.uses_cue:UsesCue",
        "own-state": f"{_QUESTIONS}.own_state:OwnState",
        "remembers": f"{_QUESTIONS}.remembers:Remembers",
        "variables": f"{_QUESTIONS}.variables:Variables",
        "how-long": f"{_QUESTIONS}.how_long:HowLong",
        "how-many-bits": f"{_QUESTIONS}.how_many_bits:HowManyBits",
        "where": f"{_QUESTIONS}.where:Where",
        "sight": f"{_QUESTIONS}.sight:Sight",
        "suffices": f"{_QUESTIONS}.suffices:Suffices",
    },
}


def register_tasks() -> None:
    """Makes each built-in task's id known to `gymnasium.make`."""
    for task_id, task in TASKS.items():
        if task_id not in gymnasium.registry:
            gymnasium.register(task_id, entry_point=task.gymnasium)
