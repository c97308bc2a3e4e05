# yaml-language-server: $schema=../../docs/study.schema.json
title: Is the T-maze cue only present in a Transformer's retrieval, or is it used?
description: >-
  A MiniGrid corridor, mirror-symmetric about its axis, holds a key or a ball, which leaves the grid
  once the agent has passed it. At the junction a key means the left arm and a ball the right, so the
  script one-route succeeds half the time and has an smin of 0. The Transformer's heads get the
  past only through its retrieval r, the sum of what it draws from real transitions and from the
  padding of its window. At the full preset, masked is the same Transformer barred from that padding.
source: Causal Cue Retrieval and Greedy Route Execution
limits:
  - The source is a summary with no code, so the maze, the network and every measure here are our reading of it.
  - Below the paper preset, the networks have about 40,000 parameters against the source's 2.90 million.
  - Retrieval is blocked or patched at the junction only. A choice is the first action there. An edited agent may then dither or turn back, so its choice says more than its success.
  - A blocked agent cannot tell the cues apart, so its mean over them is 50% by symmetry. Blocking is therefore judged for each cue and run.
  - The design changed after earlier test results at the full preset had been seen. That preset therefore has new training seeds and test episodes, and the claims were registered before those were run.

task: {id: lesion/TMaze-v0}
splits:
  train: [0, 100000]
  validation: [100000, 100400]
  test: [200000, 200400]
seeds: 3
training: {steps: 60000, episodes: 64, entropy: 0.05, decay: true}

agents:
  transformer: &transformer {memory: transformer, width: 48, window: 32, padding: attend}
  one-route: {adapter: lesion.replications.tmaze.one_route:OneRoute}

conditions:
  block: {do: block, during: decision}
  opposite: {do: patch, site: retrieval, donor: twin, during: decision}
  same: {do: patch, site: retrieval, donor: same, during: decision, agents: transformer}
  real: {do: exchange, source: real, during: decision}
  padding: {do: exchange, source: padding, during: decision}
  context:
    do: context
    change: [drop-cue, keep-cue, drop-others, drop-padding, shuffle, drop-all]
    during: decision
    agents: transformer
  keep-last: {do: context, change: keep-last, k: [2, 4, 6, 8, 10], during: decision, agents: transformer}

analyses:
  signature: {do: signature}
witnesses: {kinds: [window, machine]}

claims:
  transformer-solves: {agent: transformer, metric: smin, above: 0.9, primary: true}
  one-route-scores-half: {agent: one-route, above: 0.4, below: 0.6}
  one-route-fails-a-cue: {agent: one-route, metric: smin, below: 0.05}
  block-leaves-no-preference:
    {agent: transformer, condition: block, metric: p_correct, each: [cue, run], above: 0.3, below: 0.7,
     given: transformer-solves, primary: true}
  opposite-reverses:
    {says: "the Transformer uses the cue, so that the other cue's retrieval reverses its choice",
     agent: transformer, condition: opposite, metric: p_correct, each: cue, below: 0.2,
     given: [transformer-solves, same-is-harmless], primary: true}
  same-is-harmless: {agent: transformer, condition: same, metric: p_correct, above: 0.9}
  real-reverses: {agent: transformer, condition: real, metric: p_correct, each: [cue, run], below: 0.5, given: transformer-solves}
  padding-does-not: {agent: transformer, condition: padding, metric: p_correct, each: [cue, run], above: 0.5, given: transformer-solves}
  padding-has-a-share: {agent: transformer, analysis: signature, where: {source: padding}, metric: share, above: 0.33, given: transformer-solves}
  some-runs-have-the-signature: {<<: &of-runs {agent: transformer, analysis: signature, where: {source: both}}, metric: signature, above: 0, primary: true}
  some-runs-lack-the-signature: {<<: *of-runs, metric: signature, below: 1}
  attribution-can-mislead: {<<: *of-runs, metric: disagrees, above: 0}

findings:
  A policy with one route has a success of 0.5, and an smin of 0: {claims: [one-route-scores-half, one-route-fails-a-cue]}
  With retrieval blocked, the policy prefers neither arm: {claims: block-leaves-no-preference}
  The opposite cue's retrieval reverses the choice: {claims: opposite-reverses}
  Attribution gives padding a third or more of the difference between the cues: {claims: padding-has-a-share}
  Exchanging the real source makes the wrong arm likelier, and exchanging padding does not: {claims: [real-reverses, padding-does-not]}
  That pattern flips most choices in some runs, but not in all: {claims: [some-runs-have-the-signature, some-runs-lack-the-signature]}
  A source can hold a third of the attribution, and yet not decide the choice: {claims: attribution-can-mislead}

published:
  P(correct | key), blocked: {agent: transformer, condition: block, metric: p_correct, cue: key, value: 0.43, note: &order 'The source gives two figures without saying which cue has which; we take them as key, then ball.'}
  P(correct | ball), blocked: {agent: transformer, condition: block, metric: p_correct, cue: ball, value: 0.57, note: *order}
  P(correct | key), opposite: {agent: transformer, condition: opposite, metric: p_correct, cue: key, value: 0.03, note: *order}
  P(correct | ball), opposite: {agent: transformer, condition: opposite, metric: p_correct, cue: ball, value: 0.09, note: *order}
  Share of padding: {agent: transformer, analysis: signature, where: {source: padding}, metric: share, value: 0.455, interval: [0.33, 0.58], note: 'The source gives a range; the value is its middle.'}
  Runs with the signature: {agent: transformer, analysis: signature, where: {source: both}, metric: signature, value: 0.5, note: 3 of 6 checkpoints.}

report:
  answer: opposite-reverses
  caveat: Our networks have about 1% of the source's parameters.
  labels:
    opposite: the other cue's retrieval
    same: the same cue's retrieval
    real: the twin's retrieval from real steps
    padding: the twin's retrieval from padding
    context: the window edited
    keep-last: only the last k steps kept
  figures: [task, choices, signature, context, keep-last]

presets:
  full: &final
    seeds: [3000, 3001, 3002, 3003, 3004, 3005]
    splits: {test: [500000, 501000]}
    training: {steps: 160000}
    witnesses: null
    agents:
      none: {memory: none, width: 48}
      lstm: &lstm {memory: lstm, match: transformer}
      masked: {<<: *transformer, padding: mask}
    analyses:
      attention: {do: attention}
      retrieval-probe: {do: probe, site: retrieval, at: decision}
      gated-probe: {do: probe, site: gated, at: decision}
      failures: {do: failures, site: retrieval}
      state-failures: {do: failures, agents: lstm}
      twins: {do: twins}
    claims:
      lstm-solves: {agent: lstm, metric: smin, above: 0.8}
      none-at-chance: {agent: none, below: 0.6}
    findings:
      The Transformer solves the maze, and so does a matched LSTM: {claims: [transformer-solves, lstm-solves]}
    published:
      smin of the matched LSTM: {agent: lstm, metric: smin, value: 0.898}
  paper:
    <<: *final
    seeds: 6
    splits: {test: [400000, 401000]}
    report: {caveat: 'The source gives no code, so the networks are our reading.'}
    training: {steps: 2e6, episodes: 512, minibatches: 4, learning_rate: 3e-4}
    agents:
      none: {memory: none, width: 304}
      lstm: *lstm
      transformer: &large {width: 384, layers: 3, heads: 4}
      masked: {<<: [*large, *transformer], padding: mask}
