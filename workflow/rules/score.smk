FIGURES = ["datasets", "generalisation", "accuracy_size", "accuracy_time"]
TABLES = ["tables.html", "scorecard.csv", "wins.csv", "rankings.csv", "accuracy.csv", "scores.csv"]


rule score:
    input:
        fits=all_fits,
        cases=all_cases,
    output:
        [reported(f"{RESULTS}/{name}", "Tables") for name in TABLES],
        [reported(f"{RESULTS}/figures/{name}.png", "Figures") for name in FIGURES],
        f"{RESULTS}/tables.md",
        coverage=f"{RESULTS}/coverage.txt",
    log:
        f"{RESULTS}/logs/score.log",
    conda:
        "../../envs/workflow.yaml"
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        folder=subpath(output.coverage, parent=True),
        plan=study_plan,
        reused=reused_records,
        code=code_of("score"),
        templates=content_of(*sorted(ROOT.glob("srtool/study/*.jinja"))),
    shell:
        "srtool study score {params.folder:q} --plan {params.plan:q} > {log:q} 2>&1"
