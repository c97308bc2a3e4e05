"""Does an adapter keep memory outside its state, where no intervention can reach it?"""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from lesion.agents.adapter import AdapterAgent
from lesion.agents.base import Output, State
from lesion.experiments.bench import Bench
from lesion.rollout.hooks import Now

_EPISODES, _STEPS = 32, 256


def hides_memory(bench: Bench) -> bool:
    """Shows it the same observations and states twice, the second time last to first."""
    agent, steps = bench.player.agent, list[Now]()
    if not isinstance(agent, AdapterAgent):
        return False
    few = bench.schedule.take(np.arange(min(_EPISODES, len(bench.schedule))))
    player = replace(bench.player, max_steps=min(_STEPS, bench.player.max_steps))
    player.play(few, watch=lambda now, *_: steps.append(now), batch_size=len(few))

    def step(now: Now, state: State) -> Output:
        agent.begin(now.step)
        mask = None if now.frame.mask is None else now.legal | ~now.active[:, None]
        return deepcopy(agent.step(now.frame.observation, deepcopy(state), mask, {}))

    outputs = [Output(deepcopy(agent.initial_state(len(few))))]
    for now in steps:
        outputs.append(step(now, outputs[-1].state))
    agent.initial_state(len(few))
    for now in reversed(steps):
        first, again = outputs[now.step + 1], step(now, outputs[now.step].state)
        if (np.asarray(first.action) != again.action)[now.active].any():
            return True
    return False
