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


rule results:
    """Every configured study's tables, with no figures or PDF."""
    input:
        flow.results,


include: "rules/split.smk"
include: "rules/train.smk"
include: "rules/select.smk"
include: "rules/experiment.smk"
include: "rules/statistics.smk"
include: "rules/report.smk"
