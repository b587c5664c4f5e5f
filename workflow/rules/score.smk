rule score:
    input:
        fits=all_fits,
        sources=sources("srtool.study.score"),
        templates=[os.path.relpath(path) for path in sorted(ROOT.glob("srtool/study/*.jinja"))],
    output:
        page=reported("results/tables.html", "Tables"),
        scorecard=reported("results/scorecard.csv", "Tables"),
        rankings=reported("results/rankings.csv", "Tables"),
        accuracy=reported("results/accuracy.csv", "Tables"),
        scores=reported("results/scores.csv", "Tables"),
        markdown="results/tables.md",
        coverage="results/coverage.txt",
    log:
        "results/logs/score.log",
    conda:
        "../../envs/workflow.yaml"
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        plan=study_plan,
    shell:
        "srtool study score results --plan {params.plan:q} > {log:q} 2>&1"
