# A small study to start from: it runs in under a minute. `lesion schema` lists every key.
title: Does a small GRU remember the seal?
task:
  id: lesion/Seal-v0 # or any Gymnasium id, or module:Class for a module in this folder
  options: {delay: 10}
seeds: 3
training: {recipe: auto, steps: 20000} # short pilots pick the other settings
agents:
  none: {memory: none}
  gru: {memory: gru, width: 32}
  # theirs: {load: runs/seed*.zip}
  # mine: {adapter: my_agent:build}
conditions: # leave this key out for the standard battery
  wiped: {do: reset, every: [1, 2, 4, 8, 16]}
  opposite: {do: patch, donor: twin, at: decision}
claims:
  gru-ahead: {agent: gru, versus: none, metric: success, above: 0.3}
