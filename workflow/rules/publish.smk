# With no declared output, this runs whenever it is asked for, and the committed copy never makes
# a fresh clone look up to date.
rule publish:
    """Replace results/published, the only results that git tracks."""
    input:
        SUMMARIES,
    log:
        "results/logs/publish.log",
    localrule: True
    conda:
        "../../envs/workflow.yaml"
    resources:
        mem_mb=100,
        runtime=1,
    shell:
        "(rm -rf results/published && mkdir results/published && cp {input:q} results/published)"
        " > {log:q} 2>&1"
