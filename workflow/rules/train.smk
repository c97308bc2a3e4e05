# Finished training, its receipt too, stays until new training has finished.
rule pilot:
    """Tries settings for `tune` and `recipe: auto`, on train and validation seeds."""
    input:
        train=ancient("results/{preset}/{study}/splits/train.json"),
        validation=ancient("results/{preset}/{study}/splits/validation.json"),
        outside=flow.outside("pilot"),
    output:
        pilot=update("results/{preset}/{study}/pilots/{agent}/{pilot}.json"),
        receipt=update("results/{preset}/{study}/receipts/pilot/{agent}/{pilot}.json"),
    log:
        "logs/{preset}/{study}/pilot/{agent}/{pilot}.log",
    benchmark:
        "logs/{preset}/{study}/pilot/{agent}/{pilot}.tsv"
    resources:
        mem_mb=flow.per_attempt(2000),
        runtime=flow.per_attempt(30, growth=4),
        gpu=flow.gpus("pilot"),
        simulator=flow.simulators,
    params:
        step=flow.step("pilot"),
    message:
        "Tuning {wildcards.study}, {wildcards.agent}, pilot {wildcards.pilot}"
    shell:
        "{params.step:q} {log:q}"


rule train:
    """PPO on train seeds, with checkpoints scored on validation seeds; or a user's trainer."""
    input:
        train=ancient("results/{preset}/{study}/splits/train.json"),
        validation=ancient("results/{preset}/{study}/splits/validation.json"),
        pilot=flow.made("results/{preset}/{study}/pilots/{agent}/{pilot}.json"),
        outside=flow.outside("train"),
    output:
        receipt=update("results/{preset}/{study}/receipts/train/{agent}/{run}.json"),
    log:
        "logs/{preset}/{study}/train/{agent}/{run}.log",
    benchmark:
        "logs/{preset}/{study}/train/{agent}/{run}.tsv"
    priority: 2  # the longest jobs start first, so that no core waits at the end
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
