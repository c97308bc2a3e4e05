rule experiment:
    """Interventions and probes on test seeds, with the locked checkpoint."""
    input:
        flow.inputs("experiment"),
    output:
        episodes=STUDY + "/experiments/{agent}/{run}/episodes.parquet",
        measures=STUDY + "/experiments/{agent}/{run}/measures.parquet",
        levels=STUDY + "/experiments/{agent}/{run}/levels.json",
        receipt=STUDY + "/receipts/experiment/{agent}/{run}.json",
    log:
        "logs/{preset}/{study}/experiment/{agent}/{run}.log",
    benchmark:
        "logs/{preset}/{study}/experiment/{agent}/{run}.tsv"
    resources:
        mem_mb=1500,
        gpu=flow.gpus("experiment"),
    params:
        job=flow.ticket("experiment"),
    message:
        "Examining {wildcards.study}, {wildcards.agent}, run {wildcards.run}"
    shell:
        STEP


rule audit:
    """Checks the task itself for leaks and repeated episodes; fills audit/."""
    input:
        flow.inputs("audit"),
    output:
        receipt=STUDY + "/receipts/audit.json",
    log:
        "logs/{preset}/{study}/audit.log",
    benchmark:
        "logs/{preset}/{study}/audit.tsv"
    resources:
        mem_mb=1000,
    params:
        job=flow.ticket("audit"),
    message:
        "Auditing the task of {wildcards.study}"
    shell:
        STEP
