"""Differential equations: a job is one contestant, under one condition, on a batch of systems."""

ODEBENCH = config["odebench"]
CONDITIONS = ODEBENCH["conditions"]
BATCHES = {
    f"{batch[0]}-{batch[-1]}": batch
    for parity in (0, 1)
    for own in [[number for number in ODEBENCH.get("systems", range(1, 64)) if number % 2 == parity]]
    for batch in (own[first : first + 16] for first in range(0, len(own), 16))
}
PYSINDY = "pysindy" in ODEBENCH["contestants"] and version_elsewhere(
    ODEBENCH["pysindy_python"], "pysindy"
)


rule odebench_cases:
    input:
        ODEBENCH["file"],
    output:
        "results/odebench/{condition}/{batch}/cases.json",
    log:
        "results/logs/odebench/{condition}/{batch}-cases.log",
    conda:
        "../../envs/workflow.yaml"
    params:
        noise=lambda wildcards: CONDITIONS[wildcards.condition]["noise"],
        dropped=lambda wildcards: CONDITIONS[wildcards.condition]["dropped"],
        systems=lambda wildcards: as_json(BATCHES[wildcards.batch]),
        source=content_of(ODEBENCH["file"]),
        code=own_code_of("srtool/study/odebench.py"),
    shell:
        "srtool study odebench cases {input:q} {output:q} --noise {params.noise}"
        " --dropped {params.dropped} --systems {params.systems:q} > {log:q} 2>&1"


rule odebench_srtool:
    input:
        rules.odebench_cases.output,
    output:
        "results/odebench/{condition}/{batch}/srtool.json",
    log:
        "results/logs/odebench/{condition}/{batch}-srtool.log",
    conda:
        "../../envs/workflow.yaml"
    resources:
        mem_mb=2000,
        runtime=20,
    params:
        code=code_of("odebench"),
        versions=as_json(versions_of("srtool", {})),
    shell:
        "srtool study odebench fit {input:q} {output:q} > {log:q} 2>&1"


rule odebench_pysindy:
    input:
        rules.odebench_cases.output,
    output:
        "results/odebench/{condition}/{batch}/pysindy.json",
    log:
        "results/logs/odebench/{condition}/{batch}-pysindy.log",
    conda:
        "../../envs/pysindy.yaml"
    resources:
        mem_mb=2000,
        runtime=20,
    params:
        python=untracked("python" if USES_CONDA else ODEBENCH["pysindy_python"]),
        script=untracked(str(ROOT / "workflow/pysindy_contestant.py")),
        code=own_code_of("workflow/pysindy_contestant.py"),
        versions=PYSINDY,
    shell:
        "{params.python:q} {params.script:q} {input:q} {output:q} > {log:q} 2>&1"


rule odebench:
    input:
        expand(
            "results/odebench/{condition}/{batch}/{contestant}.json",
            condition=CONDITIONS,
            batch=BATCHES,
            contestant=[name for name in ODEBENCH["contestants"] if PYSINDY or name != "pysindy"],
        ),
    output:
        table="results/odebench/table.md",
        scores="results/odebench/scores.csv",
    log:
        "results/logs/odebench/score.log",
    conda:
        "../../envs/workflow.yaml"
    params:
        folder=subpath(output.table, parent=True),
        code=code_of("odebench"),
    shell:
        "srtool study odebench score {params.folder:q} {input:q} > {log:q} 2>&1"
