# A plain sb3-contrib script as the rule `train`. It needs lesion's extra sb3.
title: When does RecurrentPPO start to use its memory?
task:
  id: recall_task:Recall
  options: {delay: 3}
  parts: {lamps: "0:2", bell: 2}
seeds: 3
agents:
  lstm:
    train: python sb3_lstm.py --seed {seed} --out {out} --steps {steps} --delay {task.delay}
    steps: 16384
    checkpoints: rl_model_*_steps.zip
conditions:
  opposite: {do: patch, donor: twin, at: decision}
over_training: [opposite]
claims:
  recalls: {says: the LSTM names the lamp, agent: lstm, above: 0.9}
  follows-its-state:
    says: with its twin's state it names the other lamp
    agent: lstm
    condition: opposite
    below: 0.1
presets:
  smoke:
    agents: {lstm: {steps: 1024}}
