rule split:
    """One of the three disjoint ranges of episode seeds."""
    input:
        flow.inputs("split"),
    output:
        split=STUDY + "/splits/{split}.json",
        receipt=STUDY + "/receipts/split/{split}.json",
    log:
        "logs/{preset}/{study}/split/{split}.log",
    benchmark:
        "logs/{preset}/{study}/split/{split}.tsv"
    resources:
        mem_mb=200,
    params:
        job=flow.ticket("split"),
    message:
        "Writing the {wildcards.split} split of {wildcards.study}"
    shell:
        STEP
