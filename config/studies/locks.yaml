# yaml-language-server: $schema=../../docs/study.schema.json
title: Does escaping from an unseen dungeon take memory?
description: >-
  Each seed gives a tree of 4 × 4 rooms. A lock (an orange bar) lies on the one path to the exit
  (green), and its key (a diamond) before it; a search certifies every dungeon and gives its shortest
  solution. The agent sees only its room and its last move, which is enough to follow a wall. So we
  also report efficiency, the shortest solution's length over the steps taken (0 for a failure), and
  test on larger dungeons with more locks than were trained on.
source: Dungeon With Amnesia
limits:
  - The source's agents stayed weak on this task and it gives no figure, so there is nothing to compare with.
  - The shortest solution knows the map. No agent that has to explore can reach an efficiency of 1.
  - The time limit lets a wall-follower finish, so success alone says little about memory.

task:
  id: lesion/Locks-v0
  options: {size: 4, locks: 1}
  metrics: [efficiency]
splits:
  train: [0, 100000]
  validation: [100000, 100400]
  test: [200000, 201000]
seeds: 3
training:
  steps: 120000
  episodes: 32
  epochs: 2
  learning_rate: 5e-3
  decay: true
  gamma: 0.9
  gae_lambda: 0.8
  checkpoints: 4

agents:
  none: {memory: none}
  history: {memory: history, window: 4}
  gru: {memory: gru, horizon: 8}

conditions:
  6x6-3-locks: {task: {size: 6, locks: 3}}
  wiped: {do: reset, every: 5}
analyses: {}

claims:
  gru-escapes: {agent: gru, above: 0.9}
  gru-escapes-larger: {agent: gru, condition: 6x6-3-locks, above: 0.8}
  memory-shortens-paths: {agent: gru, versus: none, metric: efficiency, above: 0.05}

presets:
  full: &final
    seeds: 6
    training: {steps: 400000}
    conditions:
      5x5-2-locks: {task: {size: 5, locks: 2}}
      8x8-5-locks: {task: {size: 8, locks: 5}}
  paper: *final
