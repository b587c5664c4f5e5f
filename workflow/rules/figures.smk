FIGURES = ["datasets", "generalisation", "accuracy_size", "accuracy_time"]


rule figures:
    input:
        rules.score.output.scores,
        rules.score.output.coverage,
        after_downloads,
        sources("srtool.study.figures"),
    output:
        [reported(f"results/figures/{name}.png", "Figures") for name in FIGURES],
    log:
        "results/logs/figures.log",
    conda:
        "../../envs/workflow.yaml"
    resources:
        mem_mb=2000,
        runtime=10,
    shell:
        "srtool study figures results > {log:q} 2>&1"
