rule split:
    """One of the three disjoint ranges of episode seeds."""
    input:
        outside=flow.outside("split"),
    output:
        split="results/{preset}/{study}/splits/{split}.json",
        receipt="results/{preset}/{study}/receipts/split/{split}.json",
    log:
        "logs/{preset}/{study}/split/{split}.log",
    benchmark:
        "logs/{preset}/{study}/split/{split}.tsv"
    resources:
        mem_mb=200,
    params:
        step=flow.step("split"),
    message:
        "Writing the {wildcards.split} split of {wildcards.study}"
    shell:
        "{params.step:q} {log:q}"
