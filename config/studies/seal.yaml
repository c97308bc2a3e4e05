# yaml-language-server: $schema=../../docs/study.schema.json
title: Does an agent remember a seal that it saw once?
description: >-
  A seal, Raven or Moon, shows at decision 0 only. The agent then walks a winding corridor with
  distracting décor, each move forced by the action mask, and at the altar it must invoke the seal.
  It sees only the room it stands in. Training mixes short and long corridors, so that an agent with
  a short window meets delays inside it; tests use one delay at a time.
source: Dungeon With Amnesia
limits:
  - The source gives no code, so corridor, observation and training are our reading of its text.
  - The seal is one bit, and the moves in between are forced. This tests holding a cue, not finding or choosing what to hold.
  - A reset state is one that the agent never meets in mid-corridor. The donor and direction edits are the controls for that.
  - The design changed after earlier test results had been seen. The presets therefore have new test episodes, and the claims were registered before those were run.

task:
  id: lesion/Seal-v0
  options: {delay: 33}
splits:
  train: [0, 100000]
  validation: [100000, 100400]
  test: [210000, 211000]
seeds: 3
training:
  steps: 40000
  learning_rate: 2e-3
  decay: true
  checkpoints: 10
  task: {delay: [2, 3, 4, 7, 11, 19, 33]}

agents:
  none: {memory: none}
  gru: {memory: gru}

conditions:
  delay: {task: {delay: [2, 4, 5, 7, 11, 19, 33, 53, 63]}}
  reset: {do: reset, at: [8, 25%, 50%, 75%], agents: gru}
  noise: {do: noise, at: 50%, sigma: [0, 0.5, 1, 2], agents: gru}
  noise-when-solved: {do: noise, at: 50%, sigma: [0, 0.5, 1, 2], checkpoint: solved, agents: gru}
  opposite: {do: patch, donor: twin, at: 50%, agents: gru}
  same: {do: patch, donor: same, at: 50%, agents: gru}
  cue-direction: {do: direction, along: cue, fit: [probe, means], at: 50%, agents: gru}
  random-direction: {do: direction, along: random, fit: [probe, means], at: 50%, agents: gru}

over_training: [opposite]

analyses:
  probes: {do: probe, at: [0, 1, 4, 5, 8, 16, 33], agents: gru}

claims:
  gru-remembers: {says: a GRU names the seal up to 63 steps later,
    agent: gru, condition: delay, where: &published {delay: [7, 11, 19, 33, 53, 63]}, above: 0.95, primary: true}
  none-at-chance: {agent: none, condition: delay, where: *published, above: 0.4, below: 0.6, primary: true}
  gru-ahead: {agent: gru, versus: none, above: 0.3}
  reset-hurts: {agent: gru, condition: reset, metric: success_change, below: -0.3, given: gru-remembers}
  reset-leaves-chance: {says: resetting the GRU's state leaves it guessing,
    agent: gru, condition: reset, above: 0.4, below: 0.6, given: gru-remembers, primary: true}
  slight-noise-is-borne: {agent: gru, condition: noise-when-solved, where: {sigma: 0.5}, metric: success_change, above: -0.15, given: gru-remembers}
  strong-noise-hurts: {agent: gru, condition: noise-when-solved, where: {sigma: 2}, metric: success_change, below: -0.1, given: gru-remembers, primary: true}
  training-on-resists-noise:
    {agent: gru, condition: noise, where: {sigma: 2}, above: 0,
     minus: {agent: gru, condition: noise-when-solved, where: {sigma: 2}}}
  opposite-flips: {agent: gru, condition: opposite, below: 0.1, given: same-is-harmless}
  same-is-harmless: {agent: gru, condition: same, above: 0.95}
  probe-direction-steers:
    agent: gru
    condition: cue-direction
    where: {fit: probe}
    minus: {agent: gru, condition: random-direction, where: {fit: probe}}
    below: -0.5
  mean-direction-steers:
    agent: gru
    condition: cue-direction
    where: {fit: means}
    minus: {agent: gru, condition: random-direction, where: {fit: means}}
    below: -0.5

findings:
  A GRU names the seal at every delay from 7 to 63: {claims: gru-remembers, published: GRU}
  An agent with no memory only guesses: {claims: none-at-chance, needs_training: false}
  Resetting the GRU's state at any point leaves it guessing: {claims: [reset-hurts, reset-leaves-chance], published: GRU after a reset}
  Noise in the state does harm by degrees:
    {claims: [slight-noise-is-borne, strong-noise-hurts], published: ['Change by noise, σ 0.5', 'Change by noise, σ 1', 'Change by noise, σ 2']}

published:
  No memory, delay 33: {agent: none, value: 0.57, note: &unbalanced 'The source’s test set is unbalanced, so its two constant guesses score 57% and 43%; ours is balanced, and chance is 50%.'}
  GRU: {agent: gru, condition: delay, where: *published, value: 1}
  GRU after a reset: {agent: gru, condition: reset, value: 0.43, note: *unbalanced}
  Change by a reset: {agent: gru, condition: reset, where: {at: 8}, metric: success_change, value: -0.57, interval: [-0.66, -0.48], note: *unbalanced}
  Change by noise, σ 0: {agent: gru, condition: noise-when-solved, where: {sigma: 0}, metric: success_change, value: 0, interval: [0, 0], note: &solved 'Ours is the first checkpoint that solves the task. The source does not say how long it trained.'}
  Change by noise, σ 0.5: {agent: gru, condition: noise-when-solved, where: {sigma: 0.5}, metric: success_change, value: -0.02, interval: [-0.05, 0], note: *solved}
  Change by noise, σ 1: {agent: gru, condition: noise-when-solved, where: {sigma: 1}, metric: success_change, value: -0.14, interval: [-0.21, -0.08], note: *solved}
  Change by noise, σ 2: {agent: gru, condition: noise-when-solved, where: {sigma: 2}, metric: success_change, value: -0.33, interval: [-0.42, -0.24], note: *solved}

report:
  answer: [gru-remembers, reset-leaves-chance]
  caveat: The seal is one bit, and all moves between are forced.
  labels:
    delay: another delay
    noise-when-solved: noise in the state when the task is first solved
    cue-direction: the state moved towards the other seal
    random-direction: the state moved as far at random
  figures: [task, delay, reset, noise, noise-when-solved, probes]

presets:
  paper: &final
    training: {steps: 80000, checkpoints: 20}
    splits: {test: [400000, 401000]}
    agents:
      history: {memory: history, window: 4}
      lstm: {memory: lstm}
    conditions:
      delay: {task: {delay: [2, 3, 4, 5, 7, 11, 19, 33, 53, 63, 250]}}
      reset: &everyone {agents: null}
      opposite: *everyone
      same: *everyone
      noise: &recurrent {agents: [gru, lstm]}
      noise-when-solved: *recurrent
      cue-direction: *recurrent
      random-direction: *recurrent
    analyses: {probes: *everyone}
    claims:
      history-at-chance: {agent: history, condition: delay, where: *published, above: 0.4, below: 0.6, primary: true}
      history-in-window: {agent: history, condition: delay, where: {delay: [2, 4]}, above: 0.8}
      lstm-remembers: {agent: lstm, above: 0.95}
    findings:
      An agent with the last 4 steps only guesses: {claims: history-at-chance, needs_training: false}
    published:
      History, delay 33: {agent: history, value: 0.57, note: *unbalanced}
  full:
    <<: *final
    seeds: [4000, 4001, 4002, 4003, 4004, 4005]
    splits: {test: [600000, 601000]}
