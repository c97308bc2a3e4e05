# yaml-language-server: $schema=../../docs/study.schema.json
title: Does a Transformer's lead in recalling bindings depend on when the query comes?
description: >-
  A sequence of fixed length holds random pairs of a key and a value (of 8) among blanks, and
  one query: after the pairs (retrospective) or before them (prospective). The agent must name the
  queried key's value. There is no navigation. An LSTM learns to match keys only where they are few,
  so every agent starts on 2 pairs and works up. The agent lstm has the Transformer's parameter count,
  and at the full preset lstm4x has four times that.
source: Causal Cue Retrieval and Greedy Route Execution
limits:
  - The source is a summary with no code. It gives neither the number of values nor the training budget, and the LSTMs' accuracy depends on both.
  - There are as many keys as slots, 64 at the full preset and 16 below it.
  - The Transformer trains for far fewer steps than the LSTM, which can only understate its lead.
  - Scores are at 8 pairs unless stated. Training and validation mix several numbers of pairs.
  - The trivial baseline names the commonest value in the sequence, which takes no binding.
  - The design changed after earlier test results had been seen. The presets therefore have new test episodes, and the claims were registered before those were run.

task:
  id: lesion/Binding-v0
  options: {pairs: 8, slots: 16, keys: 16}
variants:
  retrospective: {task: {query: after}}
  prospective: {task: {query: before}}
splits:
  train: [0, 10000000]
  validation: [10000000, 10000400]
  test: [10200000, 10201000]
seeds: 3
training:
  method: supervised
  steps: 800000
  episodes: 256
  epochs: 1
  minibatches: 8
  learning_rate: 3e-3
  decay: true
  max_gradient_norm: 1
  curriculum:
    - {steps: 3%, task: &two {pairs: 2, slots: 2}}
    - {steps: 5%, task: &three {pairs: 3, slots: 3}}
    - {steps: 8%, task: &four {pairs: 4, slots: 4}}
    - {steps: 12%, task: &six {pairs: 6, slots: 6}}
    - {steps: 32%, task: &eight {pairs: 8, slots: 8}}
  task: &among-16 {pairs: [4, 8, 8, 16], slots: 16}

agents:
  transformer: {memory: transformer, width: 48, heads: 1, window: 17, padding: mask, training: {steps: 150000}}
  lstm: &lstm {memory: lstm, match: transformer, gain: 30, horizon: 200, training: {learning_rate: 1e-2}}

conditions:
  load: {task: {pairs: [1, 2, 4, 8, 16]}}
analyses: {}
witnesses: {kinds: []}

claims:
  transformer-holds-every-load: {agent: transformer.retrospective, condition: load, above: 0.95, primary: true}
  lstm-binds-retrospective: {agent: lstm.retrospective, above: 0.45}
  lstm-binds-prospective: {agent: lstm.prospective, above: 0.45}
  transformer-ahead:
    {agent: transformer.retrospective, versus: lstm.retrospective, above: 0, given: lstm-binds-retrospective, primary: true}
  ahead-in-each-run: {agent: transformer.retrospective, versus: lstm.retrospective, each: run, above: 0, given: lstm-binds-retrospective}
  gap-depends-on-timing:
    says: the Transformer's lead over an LSTM is smaller when the query comes first (prospective)
    agent: transformer.retrospective
    versus: lstm.retrospective
    minus: {agent: transformer.prospective, versus: lstm.prospective}
    above: 0
    given: [lstm-binds-retrospective, lstm-binds-prospective]
    primary: true

findings:
  The Transformer recalls a binding at every load: {claims: transformer-holds-every-load, published: 'Transformer, retrospective'}
  With 8 pairs and the query last, it is ahead of a matched LSTM in every run:
    {claims: [transformer-ahead, ahead-in-each-run], published: 'Gap at 8, retrospective'}
  That lead is smaller when the query comes first: {claims: gap-depends-on-timing, published: Gain of the LSTM when the query comes first}

published:
  Transformer, retrospective: {agent: transformer.retrospective, condition: load, where: {pairs: [1, 2, 4, 16]}, value: 1}
  Transformer at 8, retrospective: {agent: transformer.retrospective, value: 0.997}
  LSTM at 8, retrospective: {agent: lstm.retrospective, value: 0.688}
  LSTM at 8, prospective: {agent: lstm.prospective, value: 0.878}
  Gain of the LSTM when the query comes first: {agent: lstm.prospective, versus: lstm.retrospective, value: 0.19}
  Gap at 8, retrospective: {agent: transformer.retrospective, versus: lstm.retrospective, value: 0.308, interval: [0.294, 0.326]}

report:
  answer: gap-depends-on-timing
  caveat: The LSTM's scores depend on its training budget.
  labels: {load: other numbers of pairs}
  figures: [task, load, learning]

presets:
  full: &final
    seeds: [4000, 4001, 4002, 4003, 4004, 4005]
    splits: {test: [10500000, 10501000]}
    task: {options: {slots: 64, keys: null}}
    witnesses: {kinds: [window, machine]}
    variants:
      prospective: {agents: [transformer, lstm]}
    training: &long
      steps: 8000000
      minibatches: 4
      curriculum:
        - {steps: 60000, task: *two}
        - {steps: 100000, task: *three}
        - {steps: 160000, task: *four}
        - {steps: 240000, task: *six}
        - {steps: 20%, task: *eight}
        - {steps: 25%, task: *among-16}
      task: {pairs: [4, 8, 8, 8, 16, 32, 64], slots: 64}
    agents:
      transformer: {window: 65, training: {steps: 2000000}}
      lstm4x: {<<: *lstm, times: 4}
    conditions:
      load: {task: {pairs: [1, 2, 4, 8, 16, 32, 64]}}
    claims:
      large-lstm-binds: {agent: lstm4x.retrospective, above: 0.45}
      ahead-of-large-lstm: {agent: transformer.retrospective, versus: lstm4x.retrospective, above: 0, given: large-lstm-binds}
    findings:
      It is also ahead of an LSTM four times the size: {claims: ahead-of-large-lstm, published: Gap to the large LSTM}
    published:
      Transformer, retrospective: {where: {pairs: [1, 2, 4, 16, 32]}}
      Transformer at 64, retrospective: {agent: transformer.retrospective, condition: load, where: {pairs: 64}, value: 0.9997}
      Gap to the large LSTM: {agent: transformer.retrospective, versus: lstm4x.retrospective, value: 0.243}
  paper:
    <<: *final
    seeds: 6
    splits: {test: [10300000, 10301000]}
    training: {<<: *long, steps: 4e7, episodes: 1024}
    agents:
      transformer: {window: 65, width: 128, heads: 2, training: {steps: null, learning_rate: 1e-3}}
      lstm4x: {<<: *lstm, times: 4}
