# A single-file JAX trainer as the rule `train`. It needs jax, flax and gymnax.
title: When does a Flax GRU start to use its memory?
task:
  id: gymnax:make
  options: {env_id: MemoryChain-bsuite}
  labels: memory_chain:labels
  parts: {time: 0, query: 1, bit: 2}
seeds: 3
agents:
  gru:
    train: python flax_ppo.py --env {task.env_id} --seed {seed} --out {out} --updates {updates} --save-every 2
    updates: 20
    checkpoints: step_*.msgpack
    adapter: flax_adapter:build
conditions:
  opposite: {do: patch, donor: twin, at: decision}
over_training: [opposite]
claims:
  recalls: {says: the GRU names the bit, agent: gru, above: 0.9}
presets:
  smoke:
    agents: {gru: {updates: 4}}
