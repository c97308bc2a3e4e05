rule statistics:
    """Estimates and verdicts, with intervals over runs and episodes."""
    input:
        flow.inputs("statistics"),
    output:
        episodes=STUDY + "/episodes.parquet",
        measures=STUDY + "/measures.parquet",
        levels=STUDY + "/levels.json",
        estimates=report(
            STUDY + "/estimates.csv",
            caption="../captions/estimates.rst",
            category="{study}",
            labels={"result": "estimates"},
        ),
        analyses=STUDY + "/analyses.csv",
        by_cue=STUDY + "/by_cue.csv",
        per_run=STUDY + "/per_run.csv",
        verdicts=report(
            STUDY + "/verdicts.csv",
            caption="../captions/verdicts.rst",
            category="{study}",
            labels={"result": "verdicts"},
        ),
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
        claims=report(
            STUDY + "/claims.csv",
            caption="../captions/claims.rst",
            category="{study}",
            labels={"result": "claims"},
        ),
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
