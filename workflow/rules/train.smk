# Snakemake deletes declared outputs before a job. So training declares only its receipt, and
# swaps runs/<agent>/<run>/ in when it has finished.
rule train:
    """PPO on train seeds, with checkpoints scored on validation seeds."""
    input:
        flow.inputs("train"),
    output:
        receipt=update(STUDY + "/receipts/train/{agent}/{run}.json"),
    log:
        "logs/{preset}/{study}/train/{agent}/{run}.log",
    benchmark:
        "logs/{preset}/{study}/train/{agent}/{run}.tsv"
    resources:
        mem_mb=1500,
        gpu=flow.gpus("train"),
    params:
        job=flow.ticket("train"),
    message:
        "Training {wildcards.study}, {wildcards.agent}, run {wildcards.run}"
    shell:
        STEP
