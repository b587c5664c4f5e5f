"""Forecast the end of each series of the competitions' sets. See docs/forecasts.md."""

FORECASTING = config["forecasting"]
FORECAST_PEERS = [name for name, entry in FORECASTING["contestants"].items() if "model" in entry]
STATSFORECAST = FORECAST_PEERS and version_elsewhere(
    FORECASTING["statsforecast_python"], "statsforecast"
)
FORECASTERS = [n for n in FORECASTING["contestants"] if STATSFORECAST or n not in FORECAST_PEERS]
FORECAST_COMMAND = untracked(command_of("srtool.study.forecasts"))


def series_file(wildcards):
    return f"{FORECASTING['folder']}/{wildcards.set}.csv.gz"


rule forecast_fit:
    input:
        series=series_file,
    output:
        "results/forecasting/fits/{set}/{contestant}.csv",
    log:
        "results/logs/forecasting/{set}-{contestant}.log",
    wildcard_constraints:
        contestant=one_of([n for n in FORECASTING["contestants"] if n not in FORECAST_PEERS]),
    conda:
        "../../envs/workflow.yaml"
    resources:
        mem_mb=2000,
        runtime=240,
    params:
        design=lambda wildcards: as_json(FORECASTING["sets"][wildcards.set]),
        contestant=lambda wildcards: as_json(FORECASTING["contestants"][wildcards.contestant]),
        code=code_of("forecasts"),
        versions=as_json(versions_of("srtool", {})),
        series=lambda wildcards: content_of(series_file(wildcards)),
        command=FORECAST_COMMAND,
    shell:
        "{params.command} {output:q} {input.series:q} --design {params.design:q}"
        " --contestant {params.contestant:q} > {log:q} 2>&1"


# statsforecast holds pandas back, so it has an environment of its own.
use rule forecast_fit as forecast_fit_peer with:
    wildcard_constraints:
        contestant=one_of(FORECAST_PEERS),
    conda:
        "../../envs/statsforecast.yaml"
    params:
        code=own_code_of("srtool/study/forecasts.py"),
        versions=STATSFORECAST,
        command=untracked(command_of("srtool.study.forecasts", FORECASTING["statsforecast_python"])),


rule forecasts:
    input:
        expand(rules.forecast_fit.output[0], set=FORECASTING["sets"], contestant=FORECASTERS),
    output:
        "results/forecasting/scores.md",
    log:
        "results/logs/forecasting/scores.log",
    localrule: True
    conda:
        "../../envs/workflow.yaml"
    resources:
        mem_mb=500,
        runtime=1,
    params:
        command=FORECAST_COMMAND,
    shell:
        "{params.command} {output:q} {input:q} > {log:q} 2>&1"
