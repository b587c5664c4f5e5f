"""A job is one dataset and one model, over the splits that have no record."""

GPU_MODELS = [name for name, model in MODELS.items() if model["gpu"]]
LONG_MODELS = [
    name for name, model in MODELS.items() if model["minutes_per_fit"] > 1 and not model["gpu"]
]
SHORT_MODELS = [name for name in MODELS if name not in GPU_MODELS + LONG_MODELS]


wildcard_constraints:
    splits="[0-9-]+",
    key="[0-9a-f]+",


rule fit:
    input:
        dataset=ancient(rules.split.output.rows),
    output:
        f"{RESULTS}/fits/{{dataset}}/{{model}}/{{splits}}.{{key}}.json",
    log:
        f"{RESULTS}/logs/fit/{{dataset}}/{{model}}/{{splits}}.{{key}}.log",
    wildcard_constraints:
        model=one_of(SHORT_MODELS),
    conda:
        lambda wildcards: str(ROOT / "envs" / f"{MODELS[wildcards.model]['env']}.yaml")
    threads: lambda wildcards: MODELS[wildcards.model]["threads"]
    resources:
        mem_mb=2000,
        runtime=fit_runtime,
    params:
        adapter=lambda wildcards: MODELS[wildcards.model]["adapter"],
        settings=lambda wildcards: as_json(MODELS[wildcards.model]["settings"]),
        splits=lambda wildcards: as_json(splits_of(wildcards)),
    shell:
        "srtool study fit {input.dataset:q} {output:q} --adapter {params.adapter:q}"
        " --settings {params.settings:q} --splits {params.splits:q} --threads {threads}"
        " > {log:q} 2>&1"


# A rule of its own, so that a cluster profile can group the short jobs and not these.
use rule fit as fit_long with:
    wildcard_constraints:
        model=one_of(LONG_MODELS),


use rule fit as fit_gpu with:
    wildcard_constraints:
        model=one_of(GPU_MODELS),
    resources:
        gpu=1,
        mem_mb=8000,
        runtime=fit_runtime,


rule fits:
    """Every fit, without the summaries."""
    input:
        expand(rules.download.output[0], dataset=DATASETS),
        all_cases,
        all_fits,
    localrule: True
