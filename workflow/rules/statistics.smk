rule statistics:
    """Estimates and verdicts, with intervals over runs and episodes."""
    input:
        flow.inputs("statistics"),
    output:
        episodes=STUDY + "/episodes.parquet",
        measures=STUDY + "/measures.parquet",
        levels=STUDY + "/levels.json",
        estimates=STUDY + "/estimates.csv",
        analyses=STUDY + "/analyses.csv",
        by_cue=STUDY + "/by_cue.csv",
        per_run=STUDY + "/per_run.csv",
        verdicts=STUDY + "/verdicts.csv",
        reliance=STUDY + "/reliance.csv",
        receipt=STUDY + "/receipts/statistics.json",
    log:
        "logs/{preset}/{study}/statistics.log",
    benchmark:
        "logs/{preset}/{study}/statistics.tsv"
    resources:
        mem_mb=1500,
    params:
        job=flow.ticket("statistics"),
    message:
        "Computing the statistics of {wildcards.study}"
    shell:
        STEP


rule claims:
    """Tests the claims, and compares with the published figures."""
    input:
        flow.inputs("claims"),
    output:
        claims=STUDY + "/claims.csv",
        published=STUDY + "/published.csv",
        receipt=STUDY + "/receipts/claims.json",
    log:
        "logs/{preset}/{study}/claims.log",
    benchmark:
        "logs/{preset}/{study}/claims.tsv"
    resources:
        mem_mb=1500,
    params:
        job=flow.ticket("claims"),
    message:
        "Testing the claims of {wildcards.study}"
    shell:
        STEP
