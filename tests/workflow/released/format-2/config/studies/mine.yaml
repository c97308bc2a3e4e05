title: A study with parts of its user's own
task: {id: parts:Light, options: {api_key: made-up-key-42}}
splits: {train: [0, 1000], validation: [1000, 1020], test: [2000, 2040]}
seeds: 2
training: {recipe: auto, steps: 1500, episodes: 32, checkpoints: 1, learning_rate: 2e-2}
agents:
  leaky: {memory: parts:Leaky, width: 4}
conditions:
  scaled: {do: parts:Scale, factor: [0, 0.5], at: 1}
analyses:
  size: {do: parts:Size}
claims:
  learns: {agent: leaky, above: 0.6}
