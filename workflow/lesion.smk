from lesion.plan.workflow import Flow

# Reads config/config.yaml and the studies; --config overrides preset and studies.
flow = Flow(workflow, config)
STUDY = "results/{preset}/{study}"
FIGURE_CAPTION = workflow.current_basedir.join("captions/figure.rst")
STEP = "{flow.step:q} {params.job:q} {log:q}"


wildcard_constraints:
    preset=flow.preset,
    study="[^/]+",
    split="[^/]+",
    agent="[^/]+",
    run="[0-9]+",


report: "captions/workflow.rst"


# Not worth a place in a cluster's queue.
localrules:
    split,
    hash,
    select,
    gather,


onstart:
    flow.start()


def with_caption(figure):
    study, labels = Path(figure).parent.name, {"result": f"figure: {Path(figure).stem}"}
    return report(figure, caption=FIGURE_CAPTION, category=study, labels=labels)


def published(wildcards):
    """The PDF; and for `snakemake --report` the figures, each under its study."""
    return [flow.report(wildcards), *map(with_caption, flow.figures(wildcards))]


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
