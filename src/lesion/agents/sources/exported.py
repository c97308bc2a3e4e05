"""The base of the sources of exported policies, ONNX and TorchScript, with their options."""

from dataclasses import replace

from lesion.agents.sources.base import AgentFile, Runs, Source
from lesion.study.task import TaskSettings
from lesion.tasks.base import Task

UNDER_OPTIONS = "under the agent's options (for lesion examine, --agent-option)"


class ExportSource(Source):
    """A kind of exported policy file. Its options say which inputs and outputs are which, where
    their names do not show it."""

    state: dict[str, str | list[int]] | list[str] | None = None
    """ONNX: {input: output}. TorchScript: [buffers], or {argument: shape}."""
    observation: dict[str, str | list[str]] | None = None
    """{input: key of the observation}, or {input: [keys]} for one that takes them joined."""
    action: str | int | None = None
    """The output with the action or the logits, by name or by place from 0."""
    rescale: bool | None = None
    """Whether its actions run from −1 to 1, and are to be stretched over the task's Box."""
    clip: bool = True
    """Whether its actions are clipped to the task's Box."""
    mask: bool | None = None
    """Whether it was trained to choose among the legal actions only."""

    def check_runs(self, files: list[AgentFile], task: Task, settings: TaskSettings) -> Runs:
        """Describes the runs, and builds each one's agent to learn whether it fits the task and has
        a state."""
        runs = super().check_runs(files, task, settings)
        states = []
        for file, (_, *companions) in zip(files, runs.files, strict=True):
            file.companions = [AgentFile(path) for path in companions]
            states.append(self.build(file, task).initial_state(1))
        return replace(runs, stateful=any(states))
