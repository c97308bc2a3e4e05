# The rules below are the one declaration of the DAG. lesion reads each rule's named files from
# this text, and a job is handed those and no others. So write every path as one plain string:
#
#   ancient("…")        one file. Receipts decide what is stale, never modification times.
#   flow.made("…")      the files or folders of that pattern which other jobs make. A wildcard that
#                       the job does not have stands for all of its values.
#   flow.outside(rule)  what the study names from outside the workflow: loaded agents, fonts and
#                       `inputs`. Nothing under results/ can be among them.
#
# A folder that a job fills stands under `params`, since Snakemake deletes outputs before a job.
from lesion.pipeline.workflow import Flow

# Reads config/config.yaml and the studies; --config overrides preset and studies.
flow = Flow(workflow, config)
published = flow.published


wildcard_constraints:
    preset=flow.preset,
    study="[^/]+",
    split="[^/]+",
    agent="[^/]+",
    pilot="[0-9]+",
    run="[0-9]+",
    experiment="[^/]+",


report: "captions/workflow.rst"


# Not worth a place in a cluster's queue.
localrules:
    split,
    hash,
    select,
    gather,
    collect,


onstart:
    flow.start()


rule results:
    """Every configured study's tables, with no figures or PDF."""
    input:
        flow.results,


include: "rules/split.smk"
include: "rules/train.smk"
include: "rules/select.smk"
include: "rules/witness.smk"
include: "rules/experiment.smk"
include: "rules/statistics.smk"
include: "rules/report.smk"
