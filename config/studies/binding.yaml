# yaml-language-server: $schema=../../docs/study.schema.json
title: Does a Transformer's lead in recalling bindings depend on when the query comes?
description: >-
  A sequence of fixed length holds random pairs of a key (of 64) and a value (of 8) among blanks, and
  one query: after the pairs (retrospective) or before them (prospective). The agent must name the
  queried key's value. There is no navigation, and training is by cross-entropy on a mix of loads
  and lengths. The agent lstm has the Transformer's parameter count, and lstm4x four times that.
source: Causal Cue Retrieval and Greedy Route Execution
limits:
  - The source is a summary with no code. It gives neither the number of values nor the training budget, and the LSTMs' accuracy depends on both.
  - Where an LSTM's curve is still rising at the end, the gap is one of learning speed at an equal budget, and no limit of the architecture.
  - Naming the commonest value in the sequence, with no binding at all, scores about 56% at 2 pairs and 32% at 8.

task:
  id: lesion/Binding-v0
  options: {pairs: 8, slots: 16}
variants:
  retrospective: {task: {query: after}}
  prospective: {task: {query: before}}
splits:
  train: [0, 10000000]
  validation: [10000000, 10000400]
  test: [10100000, 10101000]
seeds: 3
training:
  method: supervised
  steps: 300000
  episodes: 256
  epochs: 1
  minibatches: 4
  learning_rate: 3e-3
  decay: true
  max_gradient_norm: 1
  task: {pairs: [1, 2, 4, 8, 16], slots: [4, 8, 16]}

agents:
  transformer: {memory: transformer, width: 48, heads: 1, window: 17, padding: mask}
  lstm: &lstm {memory: lstm, match: transformer, gain: 30, horizon: 200, training: {learning_rate: 1e-2}}
  lstm4x: {<<: *lstm, times: 4}

conditions:
  load: {task: {pairs: [1, 2, 4, 8, 16]}}
analyses: {}

claims:
  transformer-holds-every-load: {agent: transformer.retrospective, condition: load, above: 0.95}
  transformer-ahead: {agent: transformer.retrospective, versus: lstm.retrospective, above: 0}
  ahead-of-large-lstm: {agent: transformer.retrospective, versus: lstm4x.retrospective, above: 0}
  gap-depends-on-timing:
    agent: transformer.retrospective
    versus: lstm.retrospective
    minus: {agent: transformer.prospective, versus: lstm.prospective}
    above: 0

published:
  Transformer, retrospective: {agent: transformer.retrospective, condition: load, where: {pairs: [1, 2, 4, 16]}, value: 1}
  Transformer at 8, retrospective: {agent: transformer.retrospective, value: 0.997}
  LSTM at 8, retrospective: {agent: lstm.retrospective, value: 0.688}
  LSTM at 8, prospective: {agent: lstm.prospective, value: 0.878}
  Gap at 8, retrospective: {agent: transformer.retrospective, versus: lstm.retrospective, value: 0.308, interval: [0.294, 0.326]}
  Gap to the large LSTM: {agent: transformer.retrospective, versus: lstm4x.retrospective, value: 0.243}

presets:
  full: &final
    seeds: 6
    task: {options: {slots: 64}}
    training:
      steps: 1500000
      task: {pairs: [1, 2, 4, 8, 16, 32, 64], slots: [4, 8, 16, 64]}
    agents:
      transformer: {window: 65}
    conditions:
      load: {task: {pairs: [1, 2, 4, 8, 16, 32, 64]}}
    published:
      Transformer, retrospective: {where: {pairs: [1, 2, 4, 16, 32]}}
      Transformer at 64, retrospective: {agent: transformer.retrospective, condition: load, where: {pairs: 64}, value: 0.9997}
  paper:
    <<: *final
    training:
      steps: 2e7
      episodes: 1024
      learning_rate: 1e-3
      task: {pairs: [1, 2, 4, 8, 16, 32, 64], slots: [4, 8, 16, 64]}
    agents:
      transformer: {window: 65, width: 128, heads: 2}
