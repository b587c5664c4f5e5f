"""A dataset's folder holds its table, or a note that says why it is missing."""


def dataset_folder(name):
    return f"results/datasets/{name}"


def is_missing(name):
    return Path(dataset_folder(name), "missing.txt").exists()


def obtained_datasets():
    """The datasets to fit. A dry run plans as though every untried download will succeed."""
    if not workflow.dryrun:
        for name in DATASETS:
            checkpoints.download.get(dataset=name)
    return [name for name in DATASETS if not is_missing(name)]


def download_inputs(wildcards):
    # A PMLB table is fixed by its checksum, so it does not depend on the code that fetches it.
    entry = DATASETS[wildcards.dataset]
    if "file" in entry:
        return [entry["file"], *sources("srtool.study.own_table")]
    return sources("srtool.study.generate") if "formula" in entry else []


def pmlb_source(wildcards, output):
    # Snakemake does not track a params function that takes `output`: a new mirror reruns nothing.
    return as_json({"pmlb_dir": config["pmlb_dir"], **config["download"]})


# Try the missing sets again, as --forcerun would. Nothing depends on one that stays missing.
if workflow.is_main_process and workflow.dag_settings:
    workflow.dag_settings.forcerun = {
        *workflow.dag_settings.forcerun,
        *(dataset_folder(name) for name in DATASETS if is_missing(name)),
    }


checkpoint download:
    input:
        download_inputs,
    output:
        directory(dataset_folder("{dataset}")),
    log:
        "results/logs/download/{dataset}.log",
    # A cluster's compute nodes often cannot reach the internet.
    localrule: True
    conda:
        "../../envs/workflow.yaml"
    resources:
        mem_mb=1000,
        runtime=40,
    params:
        dataset=lambda wildcards: as_json(DATASETS[wildcards.dataset]),
        source=pmlb_source,
    shell:
        "srtool study download {output:q} --dataset {params.dataset:q}"
        " --source {params.source:q} > {log:q} 2>&1"
