rule hash:
    """The SHA-256 of every checkpoint of a run: trained here, or else from outside."""
    input:
        run=flow.made("results/{preset}/{study}/runs/{agent}/{run}"),
        # It lists what a user's own trainer wrote.
        train_receipt=flow.made(
            "results/{preset}/{study}/receipts/train/{agent}/{run}.json"
        ),
        outside=flow.outside("hash"),
    output:
        hashes="results/{preset}/{study}/locks/{agent}/{run}/hashes.json",
        receipt="results/{preset}/{study}/receipts/hash/{agent}/{run}.json",
    log:
        "logs/{preset}/{study}/hash/{agent}/{run}.log",
    benchmark:
        "logs/{preset}/{study}/hash/{agent}/{run}.tsv"
    resources:
        mem_mb=200,
    params:
        step=flow.step("hash"),
    message:
        "Hashing {wildcards.study}, {wildcards.agent}, run {wildcards.run}"
    shell:
        "{params.step:q} {log:q}"


rule validate:
    """Scores the checkpoints of another trainer's run on validation seeds."""
    input:
        hashes=ancient("results/{preset}/{study}/locks/{agent}/{run}/hashes.json"),
        validation=ancient("results/{preset}/{study}/splits/validation.json"),
        outside=flow.outside("validate"),
    output:
        scores="results/{preset}/{study}/locks/{agent}/{run}/validation.json",
        receipt="results/{preset}/{study}/receipts/validate/{agent}/{run}.json",
    log:
        "logs/{preset}/{study}/validate/{agent}/{run}.log",
    benchmark:
        "logs/{preset}/{study}/validate/{agent}/{run}.tsv"
    resources:
        mem_mb=flow.per_attempt(2000),
        runtime=flow.per_attempt(15),
        gpu=flow.gpus("validate"),
        simulator=flow.simulators,
    params:
        step=flow.step("validate"),
    message:
        "Validating the checkpoints of {wildcards.study}, {wildcards.agent}, run {wildcards.run}"
    shell:
        "{params.step:q} {log:q}"


rule select:
    """Locks the checkpoint with the best validation scores, and any pilots' choice of settings."""
    input:
        hashes=ancient("results/{preset}/{study}/locks/{agent}/{run}/hashes.json"),
        run=flow.made("results/{preset}/{study}/runs/{agent}/{run}"),
        scores=flow.made("results/{preset}/{study}/locks/{agent}/{run}/validation.json"),
        pilot=flow.made("results/{preset}/{study}/pilots/{agent}/{pilot}.json"),
        outside=flow.outside("select"),
    output:
        lock="results/{preset}/{study}/locks/{agent}/{run}/selection.json",
        receipt="results/{preset}/{study}/receipts/select/{agent}/{run}.json",
    log:
        "logs/{preset}/{study}/select/{agent}/{run}.log",
    benchmark:
        "logs/{preset}/{study}/select/{agent}/{run}.tsv"
    resources:
        mem_mb=200,
    params:
        step=flow.step("select"),
    message:
        "Locking the selection of {wildcards.study}, {wildcards.agent}, run {wildcards.run}"
    shell:
        "{params.step:q} {log:q}"


rule gather:
    """A summary of the study's locks."""
    input:
        lock=flow.made("results/{preset}/{study}/locks/{agent}/{run}/selection.json"),
        outside=flow.outside("gather"),
    output:
        selection=report(
            "results/{preset}/{study}/selection.json",
            caption="../captions/selection.rst",
            category="{study}",
            labels={"result": "selection"},
        ),
        receipt="results/{preset}/{study}/receipts/gather.json",
    log:
        "logs/{preset}/{study}/gather.log",
    benchmark:
        "logs/{preset}/{study}/gather.tsv"
    resources:
        mem_mb=200,
    params:
        step=flow.step("gather"),
    message:
        "Gathering the locks of {wildcards.study}"
    shell:
        "{params.step:q} {log:q}"
