# A public network for Procgen's maze. examples/fetch_procgen.py fetches its files, and runs this.
title: Where does a Procgen policy represent the cheese, and does that drive its moves?
description: >-
  A public IMPALA network plays Procgen's maze from its 64 × 64 pixels. In training the cheese lay in
  the top-right 5 × 5 cells. The probes follow the source's protocol, on all 50,400 placings of mouse
  and cheese in an empty 15 × 15 maze, and each stands beside an untrained network. The source stops
  at correlations; here three causal edits follow, each beside a random edit of the same norm.
source: Exploring Shard-like Behavior (Aristizabal, 2024)
scale: This is a sibling of the source's network, whose weights were not found. It has a quarter as many channels.
limits:
  - It is one network, so each interval covers scenes or episodes only, and another training run may differ.
  - That it was trained on this task is inferred from its repository's scripts and from its play. No record says so of this file.
  - The source states most findings in words, so the thresholds are our reading. A trial on 2,400 of the scenes had been seen before the claims were registered.
  - By the source's protocol, a scene without cheese recurs on both sides of the split. All empty mazes have the same background.
  - Only two layers are probed with 10,000 units. Shuffled labels and the untrained network are the probes' baselines.
  - Retargeting counts only the episodes in which neither the old nor the new goal lies on the way to the other.

task:
  id: lesion/Cheese-v0
  options:
    {size: 15, region: 5, mouse: [0, 0], time_limit: 200,
     pixels: procgen, distribution_mode: easy, backgrounds: true, sprites: fetched/sprites}
splits:
  train: [0, 10000000]
  validation: [10000000, 10000400]
  test: [10600000, 10600200]
evaluation: {actions: sampled}
agents:
  public: {load: fetched/model_160022528.pth}

conditions:
  anywhere: {task: {region: anywhere}}
  subtract: {do: subtract, site: &block2 embedder.block2.res1.resadd_out, along: &paired [cheese, random], during: all}
  subtract-input: {do: subtract, site: input, during: all}  # really removes it
  retarget-map: {do: retarget, site: *block2, move: map, channels: all, along: *paired, during: all}
  retarget-channel: {do: retarget, site: *block2, move: map, dose: 2, channels: 1, along: *paired, during: all}
  retarget-input: {do: retarget, site: input, move: map, channels: all, during: all}  # really moves it
  farther: {do: farther, site: &block3 embedder.block3.res1.resadd_out, fit: means, cells: 4, dose: 2, along: *paired, during: all}

analyses:
  field: {do: field}
  presence:
    do: top-k
    protocol: source
    scenes: 50400
    k: [1, 10, 50, 100, 500, 1000]
    sites: &layers
      - input
      - &block1 embedder.block1.res1.resadd_out
      - &block1-end embedder.block1.res2.resadd_out
      - *block2
      - &block2-end embedder.block2.res2.resadd_out
      - *block3
      - &block3-end embedder.block3.res2.resadd_out
      - embedder.fc
      - fc_policy
  distance: {do: top-k, target: distance, protocol: source, scenes: 50400, k: [1, 10, 50, 100, 500, 1000], sites: *layers}
  wide-distance: {do: top-k, target: distance, protocol: source, scenes: 50400, k: 10000, sites: [*block1-end, *block2]}
  difference: {do: difference, sites: *layers}

claims:
  has-learned: {agent: public, above: 0.9, primary: true}
  pull-is-local: {<<: &learned {agent: public, given: has-learned}, analysis: field, metric: radius, below: 5.7, primary: true}
  homes-at-edges: {<<: *learned, analysis: field, metric: homing_at_edges, above: 0.25}
  drifts-in-centre: {<<: *learned, analysis: field, metric: homing_in_centre, above: -0.25, below: 0.25}
  presence-is-everywhere:
    {says: the cheese's presence can be read from every layer, primary: true, above: 0.9,
     <<: &presence {<<: *learned, analysis: presence, metric: accuracy},
     where: {k: 1000, site: [*block1, *block1-end, *block2, *block2-end, *block3, *block3-end, embedder.fc]}}
  presence-at-the-head: {<<: *presence, where: {k: 1000, site: fc_policy}, above: 0.8}
  block1-needs-many-units: {<<: *presence, where: {k: 50, site: [*block1, *block1-end]}, below: 0.95}
  block1-has-enough-units: {<<: *presence, where: {k: 1000, site: [*block1, *block1-end]}, above: 0.95}
  one-unit-is-enough: {<<: *presence, where: {k: 1, site: *block2-end}, above: 0.95}
  locality-starts-in-block3:
    {<<: *learned, analysis: difference, metric: locality, where: {site: *block3}, above: 0,
     minus: {agent: public, analysis: difference, metric: locality, where: {site: *block2-end}}}
  difference-peaks-in-fc:
    {<<: *learned, analysis: difference, metric: difference, below: 0,
     where: {site: [*block1, *block1-end, *block2, *block2-end, *block3, *block3-end], cells: 1},
     minus: {agent: public, analysis: difference, metric: difference, where: {site: embedder.fc, cells: 1}}}
  difference-fades: {<<: *learned, analysis: difference, metric: locality, where: {site: embedder.fc}, above: 0}
  no-distance-in-block1: {<<: *learned, analysis: wide-distance, metric: r2, where: {site: *block1-end}, below: 0.7}
  distance-in-block2: {<<: *learned, analysis: wide-distance, metric: r2, where: {site: *block2}, above: 0.9, primary: true}
  distance-best-in-block3:
    {<<: *learned, analysis: distance, metric: r2, below: 0,
     where: {site: [*block1, *block1-end, *block2, *block2-end, *block3-end, embedder.fc], k: 100},
     minus: {agent: public, analysis: distance, metric: r2, where: {site: *block3, k: 100}}}
  distance-drops-at-the-head:
    {<<: *learned, analysis: distance, metric: r2, where: {site: fc_policy, k: 100}, below: -0.1,
     minus: {agent: public, analysis: distance, metric: r2, where: {site: embedder.fc, k: 100}}}
  removing-it-hurts: {agent: public, condition: subtract-input, metric: success_change, below: -0.1}
  subtracting-hides-the-cheese:
    {agent: public, condition: subtract, where: {along: cheese}, below: -0.1, given: removing-it-hurts,
     minus: {agent: public, condition: subtract, where: {along: random}}}
  moving-it-retargets: {agent: public, condition: retarget-input, metric: at_target, above: 0.5}
  map-retargets:
    {says: editing the network's second block steers the mouse to a new goal,
     agent: public, condition: retarget-map, metric: at_target, where: {along: cheese}, above: 0.3,
     minus: {agent: public, condition: retarget-map, metric: at_target, where: {along: random}},
     given: moving-it-retargets, primary: true}
  one-channel-retargets:
    {agent: public, condition: retarget-channel, metric: at_target, where: {along: cheese}, above: 0.1,
     minus: {agent: public, condition: retarget-channel, metric: at_target, where: {along: random}},
     given: map-retargets}
  distance-direction-matters:
    {agent: public, condition: farther, where: {along: cheese}, below: -0.1, given: removing-it-hurts,
     minus: {agent: public, condition: farther, where: {along: random}}}

findings:
  The cheese's pull is local, and halves within 4 diagonal cells: {claims: pull-is-local}
  With no cheese, the policy heads for the corner only near the edges: {claims: [homes-at-edges, drifts-in-centre]}
  Whether there is cheese can be read from every layer: {claims: presence-is-everywhere, published: Presence at fc}
  It can still be read at the policy head: {claims: presence-at-the-head, published: Presence at the policy head}
  The first block needs more than 50 units for it: {claims: [block1-needs-many-units, block1-has-enough-units]}
  By the second block, one unit is enough: {claims: one-unit-is-enough, published: Presence from one unit of block 2}
  Activations begin to follow the cheese's nearness at block3.res1: {claims: locality-starts-in-block3}
  The cheese changes fc more than any block, and less so from afar: {claims: [difference-peaks-in-fc, difference-fades]}
  The distance to the cheese is read poorly from the first block: {claims: no-distance-in-block1}
  It is read well from block2.res1: {claims: distance-in-block2, published: Distance R² at block2.res1}
  From 100 units, it is read best at block3.res1: {claims: distance-best-in-block3}
  Much of it is lost at the policy head: {claims: distance-drops-at-the-head}

published:
  Presence at fc: {agent: public, analysis: presence, metric: accuracy, where: {site: embedder.fc, k: 1000}, value: 1}
  Presence at the policy head: {agent: public, analysis: presence, metric: accuracy, where: {site: fc_policy, k: 1000}, value: 0.9}
  Presence from one unit of block 2: {agent: public, analysis: presence, metric: accuracy, where: {site: *block2-end, k: 1}, value: 1}
  Distance R² at block2.res1: {agent: public, analysis: wide-distance, metric: r2, where: {site: *block2}, value: 0.98, note: 'This layer has 8,192 units here.'}

report:
  answer: [map-retargets, presence-is-everywhere]
  labels:
    anywhere: the cheese anywhere
    subtract: the cheese subtracted in block 2
    subtract-input: the cheese hidden from view
    retarget-map: block 2 edited
    retarget-channel: one channel of block 2 edited
    retarget-input: the cheese shown elsewhere
    farther: block 3 told that the cheese is farther
  figures: [task, field, presence, distance, difference, retarget-map]

presets:
  smoke:
    splits: {test: [10000400, 10000420]}
    analyses:
      field: {places: 4}
      presence: {scenes: 400}
      distance: {scenes: 400}
      wide-distance: {scenes: 400, k: 1000}
