# yaml-language-server: $schema=../../docs/study.schema.json
title: Where does a maze policy represent its goal, and does that drive its moves?
description: >-
  A mouse (blue) sees a whole maze. In training the cheese (orange) lies in the top-right region; some
  tests put it anywhere. The policy is an IMPALA network with the source's site names, and its actions
  are sampled. The source stops at correlations on one network. Here its probes stand beside stricter
  ones, each with an untrained and a shuffled baseline, and three causal edits are each swept by dose,
  beside a random edit of the same norm and a positive control.
source: Exploring Shard-like Behavior (Aristizabal, 2024)
scale: >-
  This is scaled down: the source has a 15 × 15 maze at 64 × 64 pixels, and here it is 7 × 7 at a
  pixel a cell. The network imitates shortest paths before PPO. Every verdict is about this small one.
scaled_down: true
limits:
  - No layer has 1,000 units, so a probe at that k uses the whole layer. The other probes are left to the full preset.
  - A 7 × 7 maze has about 100,000 layouts, so roughly a sixth of the test layouts also occur in training, with mouse and cheese elsewhere.
  - &cells By the source's protocol, a scene without cheese recurs on both sides of the split. The strict probes are scored at mouse cells that they were not fitted on; an empty maze has few of those, and they bound the precision.
  - &plane With a plane of its own for the cheese, its presence is plain in the input, which it is not in Procgen's pixels.
  - &pairs Retargeting counts only the episodes in which neither the old nor the new goal lies on the way to the other. The appendix says how many were left out.
  - &hindsight The design changed after earlier test results at the full preset had been seen. That preset therefore has new training seeds and test episodes, and the claims were registered before those were run.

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
  impala: &small {memory: none, width: 128, encoder: {name: impala, channels: [16, 16, 32], first_pool: false}}
  random: {adapter: lesion.agents.random_policy:RandomPolicy, options: {actions: 4}}

conditions:
  anywhere: {task: {region: anywhere}}
  subtract: {do: subtract, site: &block1 embedder.block1.res2.resadd_out, dose: [0.5, 1, 4], along: &paired [cheese, random], during: all}
  subtract-input: {do: subtract, site: input, during: all}  # really removes it
  retarget-map: {do: retarget, site: *block1, move: map, channels: all, dose: [0.5, 1, 2], along: *paired, during: all}
  retarget-input: {do: retarget, site: input, during: all}  # really moves it

analyses:
  field: {do: field}
  presence:
    do: top-k
    protocol: source
    k: 1000
    sites: [input, &block2 embedder.block2.res1.resadd_out, &block3 embedder.block3.res1.resadd_out, embedder.fc]

claims:
  has-learned: {agent: impala, above: 0.5, primary: true}
  reaches-the-cheese: {agent: impala, above: 0.8}
  pull-is-local: {<<: &learned {agent: impala, given: has-learned}, analysis: field, metric: radius, below: 5.7, primary: true}
  presence-is-everywhere:
    {says: the cheese's presence can be read from the deeper layers,
     <<: *learned, analysis: presence, metric: accuracy, where: {k: 1000, site: [*block2, *block3, embedder.fc]}, above: 0.9, primary: true}
  removing-it-hurts: {agent: impala, condition: subtract-input, metric: success_change, below: -0.1}
  subtracting-hides-the-cheese:
    {agent: impala, condition: subtract, where: {dose: 1, along: cheese}, below: -0.1, given: removing-it-hurts,
     minus: {agent: impala, condition: subtract, where: {dose: 1, along: random}}}
  moving-it-retargets: {agent: impala, condition: retarget-input, metric: at_target, above: 0.5}
  map-retargets:
    {says: editing the network's first block steers the mouse to a new goal,
     agent: impala, condition: retarget-map, metric: at_target, where: {dose: 1, along: cheese}, above: 0.3,
     minus: {agent: impala, condition: retarget-map, metric: at_target, where: {dose: 1, along: random}},
     given: moving-it-retargets, primary: true}

findings:
  The cheese's pull is local, and halves within 4 diagonal cells: {claims: pull-is-local}
  With no cheese, the policy heads for the corner only near the edges: {untestable: The source shows this in a picture and gives no measure.}
  Whether there is cheese can be read from the deeper layers: {claims: presence-is-everywhere}

published:
  Presence at fc: {agent: impala, analysis: presence, metric: accuracy, where: {site: embedder.fc, k: 1000}, value: 1, note: &capped 'Ours is a smaller network, and k is capped at the size of its layer.'}

report:
  answer: [map-retargets, presence-is-everywhere]
  caveat: The maze is 7 × 7, too small to refute the source.
  labels:
    anywhere: the cheese anywhere
    subtract: the cheese subtracted in block 1
    subtract-input: the cheese hidden from view
    retarget-map: block 1 edited
    retarget-input: the cheese shown elsewhere
  figures: [task, field, retarget-map]

presets:
  smoke:
    analyses:
      presence: {scenes: 200}
  full: &final
    seeds: [3000, 3001, 3002, 3003]
    splits: {test: [10400000, 10400300]}
    scale: The maze has the source's size, but a cell is one pixel, the network is narrower, and it imitates shortest paths before PPO.
    scaled_down: false
    report: &report
      caveat: The cheese is plain in the input, and the network learns mostly by imitation.
      labels:
        retarget-peak: one pixel edited
        retarget-channels: some channels of block 1 edited
        farther: fc told that the cheese is farther
      figures: [task, field, presence, distance, retarget-map, retarget-channels]
    limits:
      - No layer has 10,000 units, so claims and figures at that k use the whole layer.
      - The source's probes see all 50,400 placings of mouse and cheese; these see 4,000 of them, which lowers the scores at the largest k. Only all-placings sees them all.
      - The claim reaches-the-cheese repeats the primary claim has-learned. It is adjusted among all claims, so its verdict can be the weaker.
      - *cells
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
    variants:
      9x9:
        task: {size: 9, region: 3}
        training: {steps: 1000000, minibatches: 8, learning_rate: 2e-3, gamma: 0.95, task: {size: 9, time_limit: 40}, curriculum: []}
        agents: [small, conv]
    agents: &agents
      impala: {width: 256, encoder: {channels: [16, 32, 32]}}
      small: *small
      conv: {memory: none, width: 128, encoder: {name: conv, channels: [16, 16, 32, 32]}}
    conditions:
      retarget-channels: {do: retarget, site: *block1, move: map, dose: 2, channels: [1, 2, 4, 8], along: *paired, during: all}
      farther: {do: farther, site: embedder.fc, fit: means, cells: 4, dose: [1, 4], along: [cheese, random, policy], during: all}
      retarget-peak: {do: retarget, site: *block1, channels: all, dose: [1, 4, 16], along: *paired, during: all}
    analyses:
      real-field: {do: field, mazes: real}
      forks: {do: forks}
      presence:
        k: [1, 10, 50, 100, 500, 1000]
        scenes: 4000
        sites: &layers
          - input
          - embedder.block1.res1.resadd_out
          - *block1
          - *block2
          - &block2-end embedder.block2.res2.resadd_out
          - *block3
          - &block3-end embedder.block3.res2.resadd_out
          - embedder.fc
          - fc_policy
      strict-presence: {do: top-k, k: [1, 10, 100, 1000], sites: *layers}
      difference: {do: difference, sites: *layers}
      distance: {do: top-k, target: distance, protocol: source, k: [1, 10, 50, 100, 500, 1000, 10000], scenes: 4000, sites: *layers}
      strict-distance: {do: top-k, target: distance, k: [1, 10, 100, 10000], sites: *layers}
      all-placings: {do: top-k, target: distance, protocol: source, scenes: 50400, k: 10000, sites: *block2, agents: impala}
      real-distance: {do: top-k, target: distance, mazes: real, k: [10, 100, 1000], sites: *layers}
      walls: {do: top-k, target: wall, mazes: real, k: [1, 10, 100], sites: *layers}
      conv-presence: {do: top-k, sites: &conv [input, conv1, conv2, conv3, conv4, fc, fc_policy]}
      conv-distance: {do: top-k, target: distance, sites: *conv}
      conv-difference: {do: difference, sites: *conv}
    claims:
      has-learned: {above: 0.8}
      presence-at-the-head: {<<: *learned, analysis: presence, metric: accuracy, where: {k: 1000, site: fc_policy}, above: 0.8}
      one-unit-is-enough: {<<: *learned, analysis: presence, metric: accuracy, where: {k: 1, site: *block2-end}, above: 0.95}
      locality-starts-in-block3:
        {<<: *learned, analysis: difference, metric: locality, where: {site: *block3}, above: 0,
         minus: {agent: impala, analysis: difference, metric: locality, where: {site: *block2-end}}}
      difference-peaks-in-fc:
        {<<: *learned, analysis: difference, metric: difference, where: {site: [*block1, *block2, *block2-end, *block3, *block3-end], cells: 1}, below: 0,
         minus: {agent: impala, analysis: difference, metric: difference, where: {site: embedder.fc, cells: 1}}}
      difference-fades: {<<: *learned, analysis: difference, metric: locality, where: {site: embedder.fc}, above: 0}
      no-distance-in-block1: {<<: *learned, analysis: distance, metric: r2, where: {site: *block1, k: 10000}, below: 0.7}
      distance-in-block2: {<<: *learned, analysis: all-placings, metric: r2, where: {site: *block2, k: 10000}, above: 0.9, primary: true}
      distance-best-in-block3:
        {<<: *learned, analysis: distance, metric: r2, where: {site: [*block1, *block2, *block2-end, *block3-end, embedder.fc], k: 100}, below: 0,
         minus: {agent: impala, analysis: distance, metric: r2, where: {site: *block3, k: 100}}}
      distance-drops-at-the-head:
        {<<: *learned, analysis: distance, metric: r2, where: {site: fc_policy, k: 100}, below: -0.1,
         minus: {agent: impala, analysis: distance, metric: r2, where: {site: embedder.fc, k: 100}}}
      one-channel-retargets:
        {agent: impala, condition: retarget-channels, metric: at_target, where: {channels: 1, along: cheese}, above: 0.1,
         minus: {agent: impala, condition: retarget-channels, metric: at_target, where: {channels: 1, along: random}},
         given: map-retargets}
      edits-of-fc-can-matter: {agent: impala, condition: farther, metric: success_change, where: {dose: 4, along: policy}, below: -0.1}
      distance-direction-matters:
        {agent: impala, condition: farther, where: {dose: 4, along: cheese}, below: -0.1, given: edits-of-fc-can-matter,
         minus: {agent: impala, condition: farther, where: {dose: 4, along: random}}}
      small-reaches-the-cheese: {agent: small.9x9, above: 0.8}
    findings:
      It can still be read at the policy head: {claims: presence-at-the-head}
      The first block needs 50 units or more for it: {untestable: 'That is about Procgen’s pixels, and here the cheese has a plane of its own.'}
      By the second block, one unit is enough: {claims: one-unit-is-enough}
      Activations begin to follow the cheese's nearness at block3.res1: {claims: locality-starts-in-block3}
      The cheese changes fc more than any block, and less so from afar: {claims: [difference-peaks-in-fc, difference-fades]}
      The distance to the cheese is read poorly from the first block: {claims: no-distance-in-block1}
      It is read well from block2.res1: {claims: distance-in-block2}
      From 100 units, it is read best at block3.res1: {claims: distance-best-in-block3}
      Much of it is lost at the policy head: {claims: distance-drops-at-the-head}
    published:
      Presence at the policy head: {agent: impala, analysis: presence, metric: accuracy, where: {site: fc_policy, k: 1000}, value: 0.9, note: 'Their head has 15 logits, ours 4.'}
      Presence from one unit of block 2: {agent: impala, analysis: presence, metric: accuracy, where: {site: *block2-end, k: 1}, value: 1}
      Distance R² at block2.res1: {agent: impala, analysis: all-placings, metric: r2, where: {site: *block2, k: 10000}, value: 0.98, note: *capped}
  paper:
    <<: *final
    seeds: 6
    splits: {test: [10300000, 10301000]}
    scale: The maze has the source's size, but a cell is one pixel, and the network is narrower.
    report: {<<: *report, caveat: 'A cell is one pixel, and the network is narrower.'}
    training: {steps: 5e7, episodes: 1024, learning_rate: 1e-3, gamma: 0.97, task: {size: [5, 9, 15], time_limit: 100}, curriculum: []}
    agents:
      <<: *agents
      impala: {width: 256, encoder: {channels: [32, 64, 64]}}
