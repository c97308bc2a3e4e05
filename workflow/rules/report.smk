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


rule replay:
    """Fills reports/<preset>/replays/<study>/ with a page to scrub through, and its still."""
    input:
        flow.inputs("replay"),
    output:
        receipt="reports/{preset}/receipts/replay/{study}.json",
    log:
        "logs/{preset}/{study}/replay.log",
    benchmark:
        "logs/{preset}/{study}/replay.tsv"
    resources:
        mem_mb=1500,
        gpu=flow.gpus("replay"),
    params:
        job=flow.ticket("replay"),
    message:
        "Recording the replay of {wildcards.study}"
    shell:
        STEP


rule pdf:
    """The report; its tables, methods paragraph and numbers for LaTeX; the metrics file."""
    input:
        flow.inputs("pdf"),
    output:
        pdf=report(
            "reports/{preset}/report" + flow.suffix + ".pdf",
            caption="../captions/pdf.rst",
            category="Report",
            labels={"result": "the PDF"},
        ),
        metrics="reports/{preset}/metrics" + flow.suffix + ".json",
        methods="reports/{preset}/methods" + flow.suffix + ".tex",
        macros="reports/{preset}/macros" + flow.suffix + ".tex",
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
