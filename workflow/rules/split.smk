"""A checkpoint, since the digests of the cases decide which records stand."""


checkpoint split:
    input:
        folder=rules.download.output[0],
    output:
        rows=f"{RESULTS}/splits/{{dataset}}.npz",
        cases=f"{RESULTS}/splits/{{dataset}}.json",
    log:
        f"{RESULTS}/logs/split/{{dataset}}.log",
    localrule: True
    conda:
        "../../envs/workflow.yaml"
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        splits=as_json(sorted(config["splits"])),
        training_size=config["training_size"],
        task=config["task"],
        code=code_of("splits"),
    shell:
        "srtool study split {input.folder:q}/table.tsv.gz {output.rows:q}"
        " --splits {params.splits:q} --training-size {params.training_size} --task {params.task}"
        " > {log:q} 2>&1"
