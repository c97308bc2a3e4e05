"""The base of the sources whose files hold weights for one of lesion's own networks."""

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from lesion.agents.base import Agent
from lesion.agents.config import NetworkConfig
from lesion.agents.sources.base import AgentFile, Runs, Source
from lesion.errors import LesionError
from lesion.study.task import TaskSettings
from lesion.tasks.base import Task

if TYPE_CHECKING:
    from lesion.agents.actor_critic import Network


class NetworkSource(Source):
    """A kind of file that holds the weights of a `Network`, whose agent then has all its sites."""

    misfit_remedy: ClassVar[str] = ""
    """A sentence to add to the error for a task whose spaces the network does not fit."""

    @abstractmethod
    def config(self, file: AgentFile) -> NetworkConfig:
        """The network's parts and spaces, found without loading its weights."""

    @abstractmethod
    def network(self, file: AgentFile) -> "Network":
        """The network with the file's weights."""

    def build(self, file: AgentFile, task: Task) -> Agent:
        from lesion.agents.network_agent import NetworkAgent, use_one_thread

        use_one_thread()
        self._fitting_config(file, task)
        return NetworkAgent(self.network(file), task)

    def untrained(self, file: AgentFile, task: Task) -> Agent:
        from lesion.agents.actor_critic import Network
        from lesion.agents.network_agent import NetworkAgent

        trained = self.network(file)
        new = Network(trained.config)
        if trained.input_scale and new.input_scale:  # a run measures its inputs before it trains
            new.input_scale.load_state_dict(trained.input_scale.state_dict())
        return NetworkAgent(new, task)

    def check_runs(self, files: list[AgentFile], task: Task, settings: TaskSettings) -> Runs:
        runs = super().check_runs(files, task, settings)
        return replace(runs, networks=[self._fitting_config(file, task) for file in files])

    def _fitting_config(self, file: AgentFile, task: Task) -> NetworkConfig:
        """The file's config. Raises if its inputs or actions differ from the task's."""
        config = self.config(file)
        if misfit := config.misfit(task):
            raise LesionError(f"{file.path} {misfit} {self.misfit_remedy}".rstrip())
        return config
