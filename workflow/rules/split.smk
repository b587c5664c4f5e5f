rule split:
    input:
        folder=rules.download.output[0],
        sources=sources("srtool.study.splits"),
    output:
        "results/splits/{dataset}.npz",
    log:
        "results/logs/split/{dataset}.log",
    conda:
        "../../envs/workflow.yaml"
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        splits=as_json(sorted(config["splits"])),
        training_size=config["training_size"],
    shell:
        "srtool study split {input.folder:q}/table.tsv.gz {output:q} --splits {params.splits:q}"
        " --training-size {params.training_size} > {log:q} 2>&1"
