# Each stage calls Snakemake, whose receipts decide what is stale. They know every module and
# file that a job uses, which no list of deps here could, so the stages always ask.
# `persist` keeps DVC from deleting the outputs first. In a folder that lesion has made, git ignores
# .dvc/tmp/scripts, which links to the programs of the Python environment that made it.
vars:
  - config/config.yaml
  - snakemake: env PATH="$DVC_ROOT/.venv/bin:$PATH:$DVC_ROOT/.dvc/tmp/scripts" snakemake

stages:
  study:
    foreach: ${studies}
    do:
      cmd: ${snakemake} results --config preset=${preset} studies=${item}
      always_changed: true
      outs:
        - results/${preset}/${item}:
            persist: true
  report:
    cmd: ${snakemake} report --config preset=${preset}
    always_changed: true
    deps:
      - results/${preset}
    outs:
      - reports/${preset}/report.pdf:
          persist: true
          cache: false
      - reports/${preset}/summary.csv:
          persist: true
          cache: false
      - reports/${preset}/methods.tex:
          persist: true
      - reports/${preset}/macros.tex:
          persist: true
      - reports/${preset}/figures:
          persist: true
      - reports/${preset}/replays:
          persist: true
      - reports/${preset}/tables:
          persist: true
      - reports/${preset}/receipts:
          persist: true
      - reports/${preset}/metrics.json:
          persist: true
          cache: false
    metrics:
      - reports/${preset}/headline.json:
          persist: true
          cache: false
    plots:
      - reports/${preset}/learning.csv:
          persist: true
          template: .dvc/plots/learning.json
          x: step
          y: score
          title: Validation score of each run
      - reports/${preset}/effects.csv:
          persist: true
          template: .dvc/plots/effects.json
          x: score
          y: condition
          title: Test score under each condition
