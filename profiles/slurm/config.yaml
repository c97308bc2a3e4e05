# snakemake --workflow-profile profiles/slurm report      (needs lesion's extra `slurm`)
executor: slurm
jobs: 100
latency-wait: 60
retries: 2 # a killed training job resumes; each attempt gets more memory and time

# As in profiles/default: receipts decide what is stale, and a killed run blocks no other.
rerun-triggers: [mtime]
ignore-incomplete: true
nolock: true
scheduler: greedy

default-resources:
  # slurm_account: my-account
  # slurm_partition: my-partition
  mem_mb: 1000 * attempt
  runtime: 10 * attempt # minutes

# At least twice the largest peak and time at the preset full: see docs/cluster.md.
# train, experiment and replay also ask for `gpu: 1` where the device is cuda.
set-resources:
  train:
    mem_mb: 2000 * attempt
    runtime: 30 * 4 ** (attempt - 1)
  experiment:
    mem_mb: 2000 * attempt
    runtime: 15 * attempt
  audit:
    mem_mb: 1000 * attempt
    runtime: 10 * attempt
  statistics:
    mem_mb: 2000 * attempt
    runtime: 10 * attempt
  claims:
    mem_mb: 1000 * attempt
    runtime: 5 * attempt
  figures:
    mem_mb: 1000 * attempt
    runtime: 5 * attempt
  replay:
    mem_mb: 2000 * attempt
    runtime: 10 * attempt
  pdf:
    mem_mb: 1000 * attempt
    runtime: 5 * attempt
