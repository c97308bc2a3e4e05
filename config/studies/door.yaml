# yaml-language-server: $schema=../../docs/study.schema.json
title: Does an agent remember where a locked door is?
description: >-
  The agent starts at a locked door (an orange bar) at the end of one of a hub's four arms. It is led
  to the hub, along a detour to the key (a diamond), and back. There it must pick the door's arm,
  which it cannot see. The detour is the same whichever arm has the door, so chance is 25%. The
  dungeon write-up left this question, memory of a place, open. Training mixes short and long detours.
source: Dungeon With Amnesia
limits:
  - Every move but the choice is forced. The agent remembers one of four arms; it does not build a map.
  - The design changed after earlier test results had been seen. The presets therefore have new test episodes, and the claims were registered before those were run.

task:
  id: lesion/Door-v0
  options: {detour: 4}
splits:
  train: [0, 100000]
  validation: [100000, 100400]
  test: [210000, 210400]
seeds: 3
training:
  steps: 40000
  decay: true
  task: {detour: [1, 2, 4]}

agents:
  none: {memory: none}
  gru: {memory: gru}

conditions:
  twin: {do: patch, donor: twin, at: 50%}
  same: {do: patch, donor: same, at: 50%}
  reset: {do: reset, at: 50%}
  detour: {task: {detour: [1, 2, 4, 8, 16]}}

analyses:
  probes: {do: probe, at: [0, 3, 6, 9, 12]}
witnesses: {kinds: [window, machine]}

claims:
  gru-finds-the-door: {says: a GRU finds the door again,
    agent: gru, above: 0.9, primary: true}
  none-at-chance: {says: an agent without memory guesses,
    agent: none, above: 0.15, below: 0.35}
  twin-redirects: {says: a twin's state sends the GRU down the twin's arm,
    agent: gru, condition: twin, metric: as_donor, above: 0.9, primary: true}
  reset-hurts: {says: resetting the GRU's state makes it lose the door,
    agent: gru, condition: reset, metric: success_change, below: -0.5}

report:
  answer: [gru-finds-the-door, reset-hurts]
  caveat: It is one of four arms, not a map.
  labels: {detour: another detour}
  figures: [task, detour]

presets:
  paper: &final
    training: {steps: 100000}
    witnesses: null
    splits: {test: [400000, 401000]}
    agents:
      history: {memory: history, window: 4}
    claims:
      history-at-chance: {says: one that sees its last 4 steps guesses,
        agent: history, above: 0.15, below: 0.35}
  full:
    <<: *final
    seeds: [4000, 4001, 4002, 4003, 4004, 4005]
    splits: {test: [600000, 601000]}
