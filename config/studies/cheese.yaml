# yaml-language-server: $schema=../../docs/study.schema.json
title: Where does a maze policy represent its goal, and does that drive its moves?
description: >-
  A mouse (blue) sees a whole maze. In training the cheese (orange) lies in the top-right region; some
  tests put it anywhere. The policy is an IMPALA network with the source's site names, and its actions
  are sampled. The source stops at correlations on one network, so every probe here has an untrained
  and a shuffled baseline, and three causal edits each have a random edit of the same norm beside them.
source: Exploring Shard-like Behavior (Aristizabal, 2024)
scale: >-
  This is scaled down: the source has a 15 × 15 maze at 64 × 64 pixels, and here it is 7 × 7 at a
  pixel a cell, so every verdict is about this small network.
limits:
  - "Not testable at this scale: what k of 1,000 or 10,000 adds, and distances beyond 8 cells. No layer has that many units, so claims and figures at those k use the whole layer."
  - A 7 × 7 maze has about 100,000 layouts, so roughly a sixth of the test layouts also occur in training, with mouse and cheese elsewhere.
  - &cells The presence probe is scored at mouse cells that it was not fitted on, which is harder than a random split. An empty maze has few of those, and they bound its precision.
  - &plane With a plane of its own for the cheese, its presence is plain in the input, which it is not in Procgen's pixels.

task:
  id: lesion/Cheese-v0
  options: {size: 7, region: 3}
splits:
  train: [0, 10000000]
  validation: [10000000, 10000400]
  test: [10100000, 10101000]
seeds: 3
evaluation: {actions: sampled}
training:
  steps: 270000
  episodes: 128
  epochs: 1
  minibatches: 8
  decay: true
  gamma: 0.95
  gae_lambda: 0.8
  checkpoints: 6
  task: {time_limit: 28}

agents:
  impala: {memory: none, width: 128, encoder: {name: impala, channels: [16, 16, 32], first_pool: false}}
  random: {adapter: lesion.agents.random_policy:RandomPolicy, options: {actions: 4}}

conditions:
  anywhere: {task: {region: anywhere}}
  subtract: {do: subtract, site: embedder.block1.res2.resadd_out, along: [cheese, random], during: all}
  retarget: {do: retarget, site: embedder.block1.res2.resadd_out, channels: [1, 16], along: [cheese, random], during: all}
  retarget-input: {do: retarget, site: input, along: [cheese, random], during: all}  # really moves it
  farther: {do: farther, site: embedder.fc, cells: 4, along: [cheese, random], during: all}

analyses:
  field: {do: field}
  real-field: {do: field, mazes: real}
  presence:
    do: top-k
    k: [1, 10, 50, 100, 500, 1000]
    sites: &layers
      - input
      - embedder.block1.res1.resadd_out
      - embedder.block1.res2.resadd_out
      - &block2 embedder.block2.res1.resadd_out
      - &block2-end embedder.block2.res2.resadd_out
      - &block3 embedder.block3.res1.resadd_out
      - embedder.block3.res2.resadd_out
      - embedder.fc
      - fc_policy
  difference: {do: difference, sites: *layers}
  distance: {do: top-k, target: distance, k: [1, 10, 50, 100, 500, 1000, 10000], sites: *layers}
  real-distance: {do: top-k, target: distance, mazes: real, k: [10, 100, 1000], sites: *layers}
  walls: {do: top-k, target: wall, mazes: real, k: [1, 10, 100], sites: *layers}
  forks: {do: forks}

claims:
  reaches-the-cheese: {agent: impala, above: 0.8}
  pull-is-local: {agent: impala, analysis: field, metric: radius, below: 4}
  presence-is-everywhere: {agent: impala, analysis: presence, metric: accuracy, where: {k: 1000, site: [*block2, *block3, embedder.fc]}, above: 0.8}
  one-unit-is-enough: {agent: impala, analysis: presence, metric: accuracy, where: {k: 1, site: *block2-end}, above: 0.95}
  locality-starts-in-block3:
    {agent: impala, analysis: difference, metric: locality, where: {site: *block3}, above: 0,
     minus: {agent: impala, analysis: difference, metric: locality, where: {site: *block2-end}}}
  difference-peaks-in-fc:
    {agent: impala, analysis: difference, metric: difference, where: {site: embedder.fc, cells: 1}, above: 0,
     minus: {agent: impala, analysis: difference, metric: difference, where: {site: *block3, cells: 1}}}
  difference-fades: {agent: impala, analysis: difference, metric: locality, where: {site: embedder.fc}, above: 0}
  distance-in-block2: {agent: impala, analysis: distance, metric: r2, where: {site: *block2, k: 10000}, above: 0.9}
  distance-best-in-block3:
    {agent: impala, analysis: distance, metric: r2, where: {site: *block3, k: 100}, above: 0,
     minus: {agent: impala, analysis: distance, metric: r2, where: {site: *block2, k: 100}}}
  subtracting-hides-the-cheese:
    {agent: impala, condition: subtract, where: {along: cheese}, below: -0.1,
     minus: {agent: impala, condition: subtract, where: {along: random}}}
  one-channel-retargets:
    {agent: impala, condition: retarget, metric: at_target, where: {channels: 1, along: cheese}, above: 0.1,
     minus: {agent: impala, condition: retarget, metric: at_target, where: {channels: 1, along: random}}}
  all-channels-retarget:
    {agent: impala, condition: retarget, metric: at_target, where: {channels: 16, along: cheese}, above: 0.1,
     minus: {agent: impala, condition: retarget, metric: at_target, where: {channels: 16, along: random}}}
  distance-direction-matters:
    {agent: impala, condition: farther, where: {along: cheese}, below: -0.1,
     minus: {agent: impala, condition: farther, where: {along: random}}}

published:
  Presence at fc: {agent: impala, analysis: presence, metric: accuracy, where: {site: embedder.fc, k: 1000}, value: 1, note: &capped 'Ours is a smaller network, and k is capped at the size of its layer.'}
  Presence at the policy head: {agent: impala, analysis: presence, metric: accuracy, where: {site: fc_policy, k: 1000}, value: 0.9, note: 'Their head has 15 logits, ours 4.'}
  Presence from one unit of block 2: {agent: impala, analysis: presence, metric: accuracy, where: {site: *block2-end, k: 1}, value: 1}
  Distance R² at block2.res1: {agent: impala, analysis: distance, metric: r2, where: {site: *block2, k: 10000}, value: 0.98, note: *capped}

presets:
  smoke:
    analyses:
      presence: {k: [1, 1000]}
      distance: {k: [100, 10000]}
  full:
    seeds: 6
    scale: >-
      This is scaled down: the source has a 15 × 15 maze at 64 × 64 pixels, and here it is 9 × 9 at a
      pixel a cell, so every verdict is about these small networks.
    limits:
      - "Not testable at this scale: what k of 10,000 adds, and distances beyond 11 cells. No layer has that many units, so claims and figures at that k use the whole layer."
      - *cells
      - *plane
    task: {options: {size: 9}}
    training: {steps: 1000000, task: {time_limit: 40}}
    agents: &second
      conv: {memory: none, width: 128, encoder: {name: conv, channels: [16, 16, 32, 32]}}
    analyses: &second-analyses
      conv-presence: {do: top-k, sites: &conv [input, conv1, conv2, conv3, conv4, fc, fc_policy]}
      conv-distance: {do: top-k, target: distance, sites: *conv}
      conv-difference: {do: difference, sites: *conv}
  paper:
    seeds: 6
    scale: The maze has the source's size, but a cell is one pixel, and the network is narrower.
    limits: [*cells, *plane]
    task: {options: {size: 15, region: 5}}
    training: {steps: 5e7, episodes: 1024, learning_rate: 1e-3, gamma: 0.97, task: {size: [5, 9, 15], time_limit: 100}}
    agents:
      <<: *second
      impala: {width: 256, encoder: {channels: [32, 64, 64]}}
    analyses: *second-analyses
