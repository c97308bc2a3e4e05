rule witness:
    """Builds simpler agents from a run, and locks those picked on validation seeds."""
    input:
        lock=ancient("results/{preset}/{study}/locks/{agent}/{run}/selection.json"),
        train=ancient("results/{preset}/{study}/splits/train.json"),
        validation=ancient("results/{preset}/{study}/splits/validation.json"),
        outside=flow.outside("witness"),
    output:
        receipt="results/{preset}/{study}/receipts/witness/{agent}/{run}.json",
    log:
        "logs/{preset}/{study}/witness/{agent}/{run}.log",
    benchmark:
        "logs/{preset}/{study}/witness/{agent}/{run}.tsv"
    priority: 1  # it outlasts the experiments
    resources:
        mem_mb=flow.per_attempt(2000),
        runtime=flow.per_attempt(15),
        gpu=flow.gpus("witness"),
        simulator=flow.simulators,
    params:
        witnesses="results/{preset}/{study}/witnesses/{agent}/{run}",
        step=flow.step("witness"),
    message:
        "Building the witnesses of {wildcards.study}, {wildcards.agent}, run {wildcards.run}"
    shell:
        "{params.step:q} {log:q}"


rule suffices:
    """A run's locked witnesses on test seeds."""
    input:
        lock=ancient("results/{preset}/{study}/locks/{agent}/{run}/selection.json"),
        witnesses=flow.made("results/{preset}/{study}/witnesses/{agent}/{run}"),
        control=flow.made("results/{preset}/{study}/played/{agent}/{run}/control"),
        validation=ancient("results/{preset}/{study}/splits/validation.json"),
        test=ancient("results/{preset}/{study}/splits/test.json"),
        outside=flow.outside("suffices"),
    output:
        receipt="results/{preset}/{study}/receipts/suffices/{agent}/{run}.json",
    log:
        "logs/{preset}/{study}/suffices/{agent}/{run}.log",
    benchmark:
        "logs/{preset}/{study}/suffices/{agent}/{run}.tsv"
    resources:
        mem_mb=flow.per_attempt(2000),
        runtime=flow.per_attempt(15),
        gpu=flow.gpus("suffices"),
        simulator=flow.simulators,
    params:
        played="results/{preset}/{study}/played/{agent}/{run}/verdict-witnesses",
        step=flow.step("suffices"),
    message:
        "Testing the witnesses of {wildcards.study}, {wildcards.agent}, run {wildcards.run}"
    shell:
        "{params.step:q} {log:q}"
