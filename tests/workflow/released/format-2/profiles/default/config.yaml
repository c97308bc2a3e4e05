# Receipts decide what is stale, so Snakemake's own records of code and parameters must not.
rerun-triggers: [mtime]
# A killed run must not block the next: outputs appear whole or not at all, and the workflow
# takes a lock of its own that ends with its process.
ignore-incomplete: true
nolock: true
cores: all
scheduler: greedy
quiet: [reason, host]
