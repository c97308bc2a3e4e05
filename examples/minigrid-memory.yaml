title: Does an agent need its memory in stock MiniGrid-Memory?
description: >-
  A key or a ball lies in a room, and at the end of a corridor the agent must go to the matching
  object. The agent starts anywhere along the corridor, facing away from the room, so it sees the
  cue only if it turns back. The task gives no labels, so every result is in return.
limits:
  - A guess earns about half of the best return. An agent that never turns to the cue stays there, and its state then holds nothing that it needs.
task: {id: MiniGrid-MemoryS7-v0, max_steps: 40}
splits:
  validation: [100000, 100100]
  test: [200000, 200200]
seeds: 3
evaluation: {actions: sampled}
training: {recipe: auto, steps: 30000, checkpoints: 4}
agents:
  none: {memory: none}
  gru: {memory: gru}
claims:
  gru-ahead: {agent: gru, versus: none, metric: return, above: 0.1}
