# yaml-language-server: $schema=../../docs/study.schema.json
title: Does what a maze policy represents of its goal drive its moves?
description: >-
  A mouse (blue) sees a whole maze. In training the cheese (orange) lies in the top-right region; some
  tests put it anywhere. The policy is an IMPALA network with the source's site names, and its actions
  are sampled. The source stops at correlations on one network, and the example procgen judges its
  findings. This study asks what it left open: over several runs, causal edits are swept by dose,
  each beside a random edit of the same norm and a positive control.
source: Exploring Shard-like Behavior (Aristizabal, 2024)
scale: >-
  This is scaled down: the source has a 15 × 15 maze at 64 × 64 pixels, and here it is 7 × 7 at a
  pixel a cell. The network imitates shortest paths before PPO. Every verdict is about this small one.
limits:
  - A 7 × 7 maze has about 100,000 layouts, so roughly a sixth of the test layouts also occur in training, with mouse and cheese elsewhere.
  - &plane With a plane of its own for the cheese, its presence is plain in the input, which it is not in Procgen's pixels.
  - &pairs Retargeting counts only the episodes in which neither the old nor the new goal lies on the way to the other. The appendix says how many were left out.
  - &hindsight The design changed after earlier test results had been seen. The presets therefore have new test episodes, and the claims were registered before those were run.

task:
  id: lesion/Cheese-v0
  options: {size: 7, region: 3}
splits:
  train: [0, 10000000]
  validation: [10000000, 10000400]
  test: [10200000, 10200300]
seeds: 3
evaluation: {actions: sampled}
training:
  steps: 60000
  episodes: 128
  epochs: 1
  minibatches: 8
  learning_rate: 1e-4
  decay: true
  gamma: 0.95
  gae_lambda: 0.8
  checkpoints: 6
  task: {time_limit: 28}
  curriculum:
    - &imitation {steps: 80%, method: imitation, task: {answers: true}, episodes: 512, minibatches: 32, learning_rate: 2e-3}

agents:
  impala: {memory: none, width: 128, encoder: {name: impala, channels: [16, 16, 32], first_pool: false}}
  random: {adapter: lesion.agents.random_policy:RandomPolicy, options: {actions: 4}}

conditions:
  anywhere: {task: {region: anywhere}}
  retarget-map: {do: retarget, site: &block1 embedder.block1.res2.resadd_out, move: map, channels: all, dose: [0.5, 1, 2], along: &paired [cheese, random], during: all}
  retarget-input: {do: retarget, site: input, during: all}  # really moves it

analyses:
  field: {do: field}

claims:
  has-learned: {agent: impala, above: 0.5, primary: true}
  pull-is-local: {agent: impala, analysis: field, metric: radius, below: 5.7, given: has-learned, primary: true}
  moving-it-retargets: {agent: impala, condition: retarget-input, metric: at_target, above: 0.5}
  map-retargets:
    {says: editing the network's first block steers the mouse to a new goal,
     agent: impala, condition: retarget-map, metric: at_target, where: {dose: 1, along: cheese}, above: 0.3,
     minus: {agent: impala, condition: retarget-map, metric: at_target, where: {dose: 1, along: random}},
     given: moving-it-retargets, primary: true}

report:
  answer: map-retargets
  caveat: The maze is only 7 × 7, and the network learns mostly by imitation.
  labels:
    anywhere: the cheese anywhere
    retarget-map: block 1 edited
    retarget-input: the cheese shown elsewhere
  figures: [task, field, retarget-map]

presets:
  full: &final
    seeds: [4000, 4001, 4002, 4003]
    splits: {test: [10500000, 10500300]}
    scale: The maze has the source's size, but a cell is one pixel, the network is narrower, and it imitates shortest paths before PPO.
    report: &report
      caveat: The cheese is plain in the input, and the network learns mostly by imitation.
      labels:
        subtract: the cheese subtracted in block 1
        subtract-input: the cheese hidden from view
        retarget-channels: some channels of block 1 edited
        farther: fc told that the cheese is farther
      figures: [task, field, retarget-map, retarget-channels]
    limits:
      - The probes are scored at mouse cells that they were not fitted on. An empty maze has few of those, and they bound the precision.
      - *plane
      - *pairs
      - *hindsight
    task: {options: {size: 15, region: 5}}
    training:
      steps: 500000
      minibatches: 16
      gamma: 0.97
      task: {time_limit: 90}
      curriculum:
        - {<<: *imitation, steps: 90%, task: {size: [7, 11, 15], answers: true}, episodes: 1024, minibatches: 128}
    agents:
      impala: {width: 256, encoder: {channels: [16, 32, 32]}}
    conditions:
      subtract: {do: subtract, site: *block1, dose: [0.5, 1, 4], along: *paired, during: all}
      subtract-input: {do: subtract, site: input, during: all}  # really removes it
      retarget-channels: {do: retarget, site: *block1, move: map, dose: 2, channels: [1, 2, 4, 8], along: *paired, during: all}
      farther: {do: farther, site: embedder.fc, fit: means, cells: 4, dose: [1, 4], along: [cheese, random, policy], during: all}
    analyses:
      presence:
        do: top-k
        sites: &layers
          [input, *block1, embedder.block2.res1.resadd_out, embedder.block3.res1.resadd_out, embedder.fc, fc_policy]
      walls: {do: top-k, target: wall, mazes: real, k: [1, 10, 100], sites: *layers}
    claims:
      has-learned: {above: 0.8}
      removing-it-hurts: {agent: impala, condition: subtract-input, metric: success_change, below: -0.1}
      subtracting-hides-the-cheese:
        {agent: impala, condition: subtract, where: {dose: 1, along: cheese}, below: -0.1, given: removing-it-hurts,
         minus: {agent: impala, condition: subtract, where: {dose: 1, along: random}}}
      one-channel-retargets:
        {agent: impala, condition: retarget-channels, metric: at_target, where: {channels: 1, along: cheese}, above: 0.1,
         minus: {agent: impala, condition: retarget-channels, metric: at_target, where: {channels: 1, along: random}},
         given: map-retargets}
      edits-of-fc-can-matter: {agent: impala, condition: farther, metric: success_change, where: {dose: 4, along: policy}, below: -0.1}
      distance-direction-matters:
        {agent: impala, condition: farther, where: {dose: 4, along: cheese}, below: -0.1, given: edits-of-fc-can-matter,
         minus: {agent: impala, condition: farther, where: {dose: 4, along: random}}}
  paper:
    <<: *final
    seeds: 6
    splits: {test: [10300000, 10301000]}
    scale: The maze has the source's size, but a cell is one pixel, and the network is narrower.
    report: {<<: *report, caveat: 'A cell is one pixel, and the network is narrower.'}
    training: {steps: 5e7, episodes: 1024, learning_rate: 1e-3, gamma: 0.97, task: {size: [5, 9, 15], time_limit: 100}, curriculum: []}
    agents:
      impala: {width: 256, encoder: {channels: [32, 64, 64]}}
