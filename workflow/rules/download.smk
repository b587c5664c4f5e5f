"""A dataset's folder holds its table, or a note that says why it is missing."""


checkpoint download:
    input:
        download_inputs,
    output:
        directory(dataset_folder("{dataset}")),
    log:
        f"{RESULTS}/logs/download/{{dataset}}.log",
    # A cluster's compute nodes often cannot reach the internet.
    localrule: True
    conda:
        "../../envs/workflow.yaml"
    resources:
        mem_mb=1000,
        runtime=40,
    params:
        dataset=lambda wildcards: as_json(DATASETS[wildcards.dataset]),
        origin=dataset_origin,
        source=untracked(as_json({"pmlb_dir": config["pmlb_dir"], **config["download"]})),
        task=config["task"],
    shell:
        "srtool study download {output:q} --dataset {params.dataset:q}"
        " --source {params.source:q} --task {params.task} > {log:q} 2>&1"


onsuccess:
    if missing := [name for name in DATASETS if is_missing(name)]:
        logger.warning(f"Not obtained, and left out: {', '.join(missing)}.")
        logger.warning(f"{RESULTS}/logs/download says why. The next run will try them again.")
