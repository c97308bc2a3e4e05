from lesion.plan.workflow import Flow

# Reads config/config.yaml and the studies; --config overrides preset and studies.
flow = Flow(workflow, config)
STUDY = "results/{preset}/{study}"
STEP = "{flow.step:q} {params.job:q} {log:q}"


wildcard_constraints:
    preset=flow.preset,
    study="[^/]+",
    split="[^/]+",
    agent="[^/]+",
    run="[0-9]+",


onstart:
    flow.start()


rule report:
    """Every configured study, then the PDF, whose path is printed."""
    default_target: True
    input:
        flow.report,


rule results:
    """Every configured study's tables, with no figures or PDF."""
    input:
        flow.results,


include: "workflow/rules/split.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/select.smk"
include: "workflow/rules/experiment.smk"
include: "workflow/rules/statistics.smk"
include: "workflow/rules/report.smk"
