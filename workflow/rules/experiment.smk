rule control:
    """The locked checkpoint on test seeds: untouched, and under the verdicts' battery."""
    input:
        lock=ancient("results/{preset}/{study}/locks/{agent}/{run}/selection.json"),
        validation=ancient("results/{preset}/{study}/splits/validation.json"),
        test=ancient("results/{preset}/{study}/splits/test.json"),
        outside=flow.outside("control"),
    output:
        receipt="results/{preset}/{study}/receipts/control/{agent}/{run}.json",
    log:
        "logs/{preset}/{study}/control/{agent}/{run}.log",
    benchmark:
        "logs/{preset}/{study}/control/{agent}/{run}.tsv"
    resources:
        mem_mb=flow.per_attempt(2000),
        runtime=flow.per_attempt(15),
        gpu=flow.gpus("control"),
        simulator=flow.simulators,
    params:
        control="results/{preset}/{study}/played/{agent}/{run}/control",
        step=flow.step("control"),
    message:
        "Testing {wildcards.study}, {wildcards.agent}, run {wildcards.run}"
    shell:
        "{params.step:q} {log:q}"


rule experiment:
    """One condition or analysis of one run."""
    input:
        lock=ancient("results/{preset}/{study}/locks/{agent}/{run}/selection.json"),
        control=flow.made("results/{preset}/{study}/played/{agent}/{run}/control"),
        validation=ancient("results/{preset}/{study}/splits/validation.json"),
        test=ancient("results/{preset}/{study}/splits/test.json"),
        outside=flow.outside("experiment"),
    output:
        receipt="results/{preset}/{study}/receipts/experiment/{agent}/{run}/{experiment}.json",
    log:
        "logs/{preset}/{study}/experiment/{agent}/{run}/{experiment}.log",
    benchmark:
        "logs/{preset}/{study}/experiment/{agent}/{run}/{experiment}.tsv"
    resources:
        mem_mb=flow.per_attempt(2000),
        runtime=flow.per_attempt(15),
        gpu=flow.gpus("experiment"),
        simulator=flow.simulators,
    params:
        played="results/{preset}/{study}/played/{agent}/{run}/{experiment}",
        step=flow.step("experiment"),
    message:
        "Examining {wildcards.study}, {wildcards.agent}, run {wildcards.run}: {wildcards.experiment}"
    shell:
        "{params.step:q} {log:q}"


rule over_training:
    """Some conditions at every checkpoint of a run, once its selection is locked."""
    input:
        lock=ancient("results/{preset}/{study}/locks/{agent}/{run}/selection.json"),
        control=flow.made("results/{preset}/{study}/played/{agent}/{run}/control"),
        validation=ancient("results/{preset}/{study}/splits/validation.json"),
        test=ancient("results/{preset}/{study}/splits/test.json"),
        outside=flow.outside("over_training"),
    output:
        receipt="results/{preset}/{study}/receipts/over_training/{agent}/{run}.json",
    log:
        "logs/{preset}/{study}/over_training/{agent}/{run}.log",
    benchmark:
        "logs/{preset}/{study}/over_training/{agent}/{run}.tsv"
    resources:
        mem_mb=flow.per_attempt(2000),
        runtime=flow.per_attempt(30),
        gpu=flow.gpus("over_training"),
        simulator=flow.simulators,
    params:
        over_training="results/{preset}/{study}/over_training/{agent}/{run}",
        step=flow.step("over_training"),
    message:
        "Following {wildcards.study}, {wildcards.agent}, run {wildcards.run} over training"
    shell:
        "{params.step:q} {log:q}"


rule untrained:
    """The experiments behind a source's findings, on a run's untrained network."""
    input:
        lock=ancient("results/{preset}/{study}/locks/{agent}/{run}/selection.json"),
        control=flow.made("results/{preset}/{study}/played/{agent}/{run}/control"),
        validation=ancient("results/{preset}/{study}/splits/validation.json"),
        test=ancient("results/{preset}/{study}/splits/test.json"),
        outside=flow.outside("untrained"),
    output:
        receipt="results/{preset}/{study}/receipts/untrained/{agent}/{run}.json",
    log:
        "logs/{preset}/{study}/untrained/{agent}/{run}.log",
    benchmark:
        "logs/{preset}/{study}/untrained/{agent}/{run}.tsv"
    resources:
        mem_mb=flow.per_attempt(2000),
        runtime=flow.per_attempt(30),
        gpu=flow.gpus("untrained"),
        simulator=flow.simulators,
    params:
        untrained="results/{preset}/{study}/untrained/{agent}/{run}",
        step=flow.step("untrained"),
    message:
        "Testing {wildcards.study}, {wildcards.agent}, run {wildcards.run} before training"
    shell:
        "{params.step:q} {log:q}"


rule collect:
    """Joins a run's control and experiments."""
    input:
        played=flow.made("results/{preset}/{study}/played/{agent}/{run}/{experiment}"),
        outside=flow.outside("collect"),
    output:
        episodes="results/{preset}/{study}/experiments/{agent}/{run}/episodes.parquet",
        measures="results/{preset}/{study}/experiments/{agent}/{run}/measures.parquet",
        levels="results/{preset}/{study}/experiments/{agent}/{run}/levels.json",
        receipt="results/{preset}/{study}/receipts/collect/{agent}/{run}.json",
    log:
        "logs/{preset}/{study}/collect/{agent}/{run}.log",
    benchmark:
        "logs/{preset}/{study}/collect/{agent}/{run}.tsv"
    resources:
        mem_mb=500,
    params:
        step=flow.step("collect"),
    message:
        "Collecting {wildcards.study}, {wildcards.agent}, run {wildcards.run}"
    shell:
        "{params.step:q} {log:q}"


rule audit:
    """Checks the task itself for leaks and repeated episodes."""
    input:
        train=ancient("results/{preset}/{study}/splits/train.json"),
        validation=ancient("results/{preset}/{study}/splits/validation.json"),
        test=ancient("results/{preset}/{study}/splits/test.json"),
        outside=flow.outside("audit"),
    output:
        receipt="results/{preset}/{study}/receipts/audit.json",
    log:
        "logs/{preset}/{study}/audit.log",
    benchmark:
        "logs/{preset}/{study}/audit.tsv"
    resources:
        mem_mb=flow.per_attempt(1000),
        runtime=flow.per_attempt(10),
        simulator=flow.simulators,
    params:
        audit="results/{preset}/{study}/audit",
        step=flow.step("audit"),
    message:
        "Auditing the task of {wildcards.study}"
    shell:
        "{params.step:q} {log:q}"
