# Finished training, its receipt too, stays until new training has finished.
rule train:
    """PPO on train seeds, with checkpoints scored on validation seeds."""
    input:
        train=ancient("results/{preset}/{study}/splits/train.json"),
        validation=ancient("results/{preset}/{study}/splits/validation.json"),
        outside=flow.outside("train"),
    output:
        receipt=update("results/{preset}/{study}/receipts/train/{agent}/{run}.json"),
    log:
        "logs/{preset}/{study}/train/{agent}/{run}.log",
    benchmark:
        "logs/{preset}/{study}/train/{agent}/{run}.tsv"
    resources:
        mem_mb=flow.per_attempt(2000),
        runtime=flow.per_attempt(30, growth=4),
        gpu=flow.gpus("train"),
        simulator=flow.simulators,
    params:
        run="results/{preset}/{study}/runs/{agent}/{run}",
        step=flow.step("train"),
    message:
        "Training {wildcards.study}, {wildcards.agent}, run {wildcards.run}"
    shell:
        "{params.step:q} {log:q}"
