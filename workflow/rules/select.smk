rule hash:
    """The SHA-256 of every checkpoint of a run."""
    input:
        flow.inputs("hash"),
    output:
        hashes=STUDY + "/locks/{agent}/{run}/hashes.json",
        receipt=STUDY + "/receipts/hash/{agent}/{run}.json",
    log:
        "logs/{preset}/{study}/hash/{agent}/{run}.log",
    benchmark:
        "logs/{preset}/{study}/hash/{agent}/{run}.tsv"
    resources:
        mem_mb=200,
    params:
        job=flow.ticket("hash"),
    message:
        "Hashing {wildcards.study}, {wildcards.agent}, run {wildcards.run}"
    shell:
        STEP


rule select:
    """Locks the checkpoint with the best validation scores."""
    input:
        flow.inputs("select"),
    output:
        lock=STUDY + "/locks/{agent}/{run}/selection.json",
        receipt=STUDY + "/receipts/select/{agent}/{run}.json",
    log:
        "logs/{preset}/{study}/select/{agent}/{run}.log",
    benchmark:
        "logs/{preset}/{study}/select/{agent}/{run}.tsv"
    resources:
        mem_mb=200,
    params:
        job=flow.ticket("select"),
    message:
        "Locking the selection of {wildcards.study}, {wildcards.agent}, run {wildcards.run}"
    shell:
        STEP


rule gather:
    """A summary of the study's locks."""
    input:
        flow.inputs("gather"),
    output:
        selection=report(
            STUDY + "/selection.json",
            caption="../captions/selection.rst",
            category="{study}",
            labels={"result": "selection"},
        ),
        receipt=STUDY + "/receipts/gather.json",
    log:
        "logs/{preset}/{study}/gather.log",
    benchmark:
        "logs/{preset}/{study}/gather.tsv"
    resources:
        mem_mb=200,
    params:
        job=flow.ticket("gather"),
    message:
        "Gathering the locks of {wildcards.study}"
    shell:
        STEP
