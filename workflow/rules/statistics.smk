rule statistics:
    """Estimates and verdicts, with intervals over runs and episodes."""
    input:
        episodes=flow.made(
            "results/{preset}/{study}/experiments/{agent}/{run}/episodes.parquet"
        ),
        measures=flow.made(
            "results/{preset}/{study}/experiments/{agent}/{run}/measures.parquet"
        ),
        levels=flow.made(
            "results/{preset}/{study}/experiments/{agent}/{run}/levels.json"
        ),
        witnesses=flow.made("results/{preset}/{study}/witnesses/{agent}/{run}"),
        over_training=flow.made("results/{preset}/{study}/over_training/{agent}/{run}"),
        audit=flow.made("results/{preset}/{study}/audit"),
        outside=flow.outside("statistics"),
    output:
        episodes="results/{preset}/{study}/episodes.parquet",
        measures="results/{preset}/{study}/measures.parquet",
        levels="results/{preset}/{study}/levels.json",
        estimates=report(
            "results/{preset}/{study}/estimates.csv",
            caption="../captions/estimates.rst",
            category="{study}",
            labels={"result": "estimates"},
        ),
        analyses="results/{preset}/{study}/analyses.csv",
        by_cue="results/{preset}/{study}/by_cue.csv",
        per_run="results/{preset}/{study}/per_run.csv",
        verdicts=report(
            "results/{preset}/{study}/verdicts.csv",
            caption="../captions/verdicts.rst",
            category="{study}",
            labels={"result": "verdicts"},
        ),
        suffices="results/{preset}/{study}/suffices.csv",
        faults="results/{preset}/{study}/faults.csv",
        reliance="results/{preset}/{study}/reliance.csv",
        profile="results/{preset}/{study}/profile.csv",
        variables="results/{preset}/{study}/variables.csv",
        comparison="results/{preset}/{study}/comparison.csv",
        over_training="results/{preset}/{study}/over_training.csv",
        over_training_means="results/{preset}/{study}/over_training_means.csv",
        units="results/{preset}/{study}/units.csv",
        receipt="results/{preset}/{study}/receipts/statistics.json",
    log:
        "logs/{preset}/{study}/statistics.log",
    benchmark:
        "logs/{preset}/{study}/statistics.tsv"
    resources:
        mem_mb=flow.per_attempt(2000),
        runtime=flow.per_attempt(10),
    params:
        step=flow.step("statistics"),
    message:
        "Computing the statistics of {wildcards.study}"
    shell:
        "{params.step:q} {log:q}"


rule claims:
    """Tests the claims, and compares with the published figures."""
    input:
        episodes=ancient("results/{preset}/{study}/episodes.parquet"),
        measures=ancient("results/{preset}/{study}/measures.parquet"),
        levels=ancient("results/{preset}/{study}/levels.json"),
        untrained=flow.made("results/{preset}/{study}/untrained/{agent}/{run}"),
        outside=flow.outside("claims"),
    output:
        claims=report(
            "results/{preset}/{study}/claims.csv",
            caption="../captions/claims.rst",
            category="{study}",
            labels={"result": "claims"},
        ),
        published="results/{preset}/{study}/published.csv",
        receipt="results/{preset}/{study}/receipts/claims.json",
    log:
        "logs/{preset}/{study}/claims.log",
    benchmark:
        "logs/{preset}/{study}/claims.tsv"
    resources:
        mem_mb=flow.per_attempt(1000),
        runtime=flow.per_attempt(5),
    params:
        step=flow.step("claims"),
    message:
        "Testing the claims of {wildcards.study}"
    shell:
        "{params.step:q} {log:q}"
