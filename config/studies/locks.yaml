# yaml-language-server: $schema=../../docs/study.schema.json
title: Does escaping from an unseen dungeon take memory?
description: >-
  Each seed gives a tree of 4 × 4 rooms. A lock (an orange bar) lies on the one path to the exit
  (green), and its key (a diamond) before it; a search certifies every dungeon and gives its shortest
  solution. The agent sees only its room. In one form it also sees its last move, which is a step of
  memory, and enough to follow a wall. So we also report efficiency, the shortest solution's length over
  the steps taken (0 for a failure). The full preset also tests on larger dungeons with more locks.
source: Dungeon With Amnesia
limits:
  - The shortest solution knows the map. No agent that has to explore can reach an efficiency of 1.
  - The time limit lets a wall-follower finish, so with the last move in view, success says little about memory.
  - Without the last move, PPO alone is slow to find wall-following, so every agent first imitates it. That shows which agents can hold such a policy, and not which would discover it.
  - The memoryless agent sampled draws its actions, which lets it escape by chance. In validation it scored 22–24%, whether it first imitated or not, and with up to 13 times these steps. No bound shows that none could do better.
  - The design changed after earlier test results had been seen. The presets therefore have new test episodes, and the claims were registered before those were run.

task:
  id: lesion/Locks-v0
  options: {size: 4, locks: 1}
  metrics: [efficiency]
variants:
  with-move: {task: {last_move: true}, agents: [none]}
  without-move:
    task: {last_move: false}
    agents: [sampled, gru]
    training:
      steps: 30000
      learning_rate: 5e-4
      curriculum: [{steps: 70%, method: imitation, task: {answers: true}, learning_rate: 1e-2, minibatches: 4}]
splits:
  train: [0, 100000]
  validation: [100000, 100400]
  test: [210000, 210400]
seeds: 3
training:
  steps: 100000
  episodes: 32
  epochs: 2
  learning_rate: 5e-3
  decay: true
  gamma: 0.9
  gae_lambda: 0.8
  checkpoints: 4

agents:
  none: {memory: none}
  sampled: {memory: none, evaluation: {actions: sampled}}
  gru: {memory: gru, horizon: 8}

conditions:
  wiped: {do: reset, every: 5}
analyses: {}
witnesses: {kinds: [window]}

claims:
  gru-escapes: {agent: gru.without-move, above: 0.9, primary: true}
  escape-takes-memory: {says: escaping takes memory when the last move is hidden,
    agent: gru.without-move, versus: sampled.without-move, above: 0.5, given: gru-escapes, primary: true}
  last-move-is-enough: {says: seeing the last move is memory enough,
    agent: none.with-move, above: 0.9, primary: true}

findings:
  Briefly trained agents are weak in generated dungeons: {untestable: The source gives no score and no budget.}

report:
  answer: [escape-takes-memory, last-move-is-enough]
  caveat: Without the last move, agents first imitate a wall-follower.
  figures: [task]

presets:
  paper: &final
    training: {steps: 400000}
    agents:
      random: {adapter: lesion.agents.random_policy:RandomPolicy, options: {actions: 6}}
    variants:
      with-move: {agents: [none, gru]}
      without-move: {agents: null, training: {steps: 100000}}
    witnesses: {kinds: [window, machine]}
    claims:
      gru-escapes-larger: {agent: gru.without-move, condition: 6x6-3-locks, above: 0.8}
      ahead-of-greedy: {agent: gru.without-move, versus: none.without-move, above: 0.5, given: gru-escapes}
      ahead-of-random: {agent: gru.without-move, versus: random.without-move, above: 0.5, given: gru-escapes}
      gru-escapes-with-move: {agent: gru.with-move, above: 0.9}
      memory-shortens-paths: {agent: gru.with-move, versus: none.with-move, metric: efficiency, above: 0.05, given: gru-escapes-with-move}
    conditions:
      6x6-3-locks: {task: {size: 6, locks: 3}}
    report:
      labels: {6x6-3-locks: 6 × 6 rooms and 3 locks}
    splits: {test: [400000, 401000]}
  full:
    <<: *final
    seeds: [4000, 4001, 4002, 4003, 4004, 4005]
    splits: {test: [600000, 601000]}
