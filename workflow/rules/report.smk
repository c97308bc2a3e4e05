rule figures:
    """Fills reports/<preset>/figures/<study>/ with SVG and PDF figures."""
    input:
        flow.inputs("figures"),
    output:
        receipt="reports/{preset}/receipts/figures/{study}.json",
    log:
        "logs/{preset}/{study}/figures.log",
    benchmark:
        "logs/{preset}/{study}/figures.tsv"
    resources:
        mem_mb=1000,
    params:
        job=flow.ticket("figures"),
    message:
        "Drawing the figures of {wildcards.study}"
    shell:
        STEP


rule pdf:
    """The report, its tables and the metrics file."""
    input:
        flow.inputs("pdf"),
    output:
        pdf="reports/{preset}/report" + flow.suffix + ".pdf",
        metrics="reports/{preset}/metrics" + flow.suffix + ".json",
        receipt="reports/{preset}/receipts/pdf" + flow.suffix + ".json",
    log:
        "logs/{preset}/pdf.log",
    benchmark:
        "logs/{preset}/pdf.tsv"
    resources:
        mem_mb=1000,
    params:
        job=flow.ticket("pdf"),
    message:
        "Typesetting the report"
    shell:
        STEP
