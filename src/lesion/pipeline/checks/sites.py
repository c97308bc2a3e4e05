"""Finds an agent's sites by running it, which a plan does only if a study names one of those."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from lesion.agents.base import Agent, state_columns
from lesion.agents.config import NetworkConfig
from lesion.agents.hooks import Hook
from lesion.agents.stacked import StackedAgent
from lesion.agents.submodules import Shape
from lesion.errors import blaming_users_code
from lesion.experiments.episodes import Activations
from lesion.pipeline.checks.outside import Origin
from lesion.rollout.plain_loop import check_plain_loop
from lesion.rollout.runner import Runner, Schedule
from lesion.study.agents import AgentSettings
from lesion.study.fields import blame
from lesion.study.model import Study, Subject
from lesion.tasks.base import Task
from lesion.tasks.instances import closing_envs
from lesion.tasks.make import make_task

_EPISODES, _STEPS = 3, 3  # how many episodes are played, and for how many steps


def find_sites(study: Study, subject: Subject, origin: Origin) -> dict[str, Shape]:
    """Returns the shape of one episode's value at each site. It plays a few steps of the agent's
    first run, which is untrained if lesion is to train it. Of a user's trainer nothing is known."""
    if subject.agent.train:
        return {}
    with blame("agents", subject.base), blaming_users_code(), closing_envs(), ExitStack() as stack:
        task = make_task(subject.task)
        agent = _agent(study, subject, origin, task, stack)
        agent = StackedAgent(agent, task) if task.observed_history.stacks else agent
        schedule = Schedule.balanced(task, range(*study.splits.validation)[:_EPISODES])
        runner = check_plain_loop(Runner(task, agent, _STEPS), schedule).runner
        activations = {site: Activations(len(schedule)) for site in agent.sites}
        hooks = [Hook.always(site, seen.keep) for site, seen in activations.items()]
        replace(runner, max_steps=1).play(schedule, hooks)
        state = state_columns(agent, agent.initial_state(1))
        return {
            **{site: np.shape(columns) for site, columns in state.items()},
            **{site: seen.values.shape[1:] for site, seen in activations.items()},
            **runner.submodules.shapes,
        }


def _agent(study: Study, subject: Subject, origin: Origin, task: Task, stack: ExitStack) -> Agent:
    """Loads the agent's first run, or builds a stand-in for one that is yet to be trained."""
    if not subject.agent.trained:
        with blame("adapter" if subject.agent.adapter else "load"):
            return origin.loader.load(origin.to_try(0), "selected", task)
    import torch

    from lesion.agents.hollow import hollow_network
    from lesion.agents.network_agent import NetworkAgent

    # oneDNN would copy the weights, and a hollow network is meant to take no memory for them.
    stack.enter_context(torch.backends.mkldnn.flags(enabled=False, allow_tf32=None))
    return NetworkAgent(hollow_network(network_of(study, subject.agent, task)), task)


def network_of(study: Study, agent: AgentSettings, task: Task) -> NetworkConfig:
    """Returns the network of an agent that is trained here, sized like the agent that it
    matches."""
    from lesion.agents.matching import matched_to

    config = NetworkConfig.of(agent, task)
    match = study.matched_by(agent)
    return matched_to(config, NetworkConfig.of(match, task), agent.times) if match else config
