from lesion.bundled import WORKFLOW


include: WORKFLOW


rule report:
    """Every configured study, then the PDF, whose path is printed."""
    default_target: True
    input:
        published,


# Rules of your own go here. Their inputs may be any file under results/ or reports/.
