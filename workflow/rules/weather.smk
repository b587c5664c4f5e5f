"""Fit a weather station by both searches, repeat Sharif's test, and write the station's page."""

WEATHER = config["weather"]
WEATHER_FITS = expand(
    f"{RESULTS}/weather/{{quantity}}-{{search}}",
    quantity=["temperature", "humidity"],
    search=["guided", "evolution"],
)
ON_TENSORFLOW = [
    name for name, search in WEATHER["searches"].items() if search.get("backend") == "tensorflow"
]
ON_CPU = [name for name in WEATHER["searches"] if name not in ON_TENSORFLOW]
WEATHER_DESIGN = as_json({"season": WEATHER["season"], "folds": WEATHER["folds"]})
STATION_CONTENT = content_of(WEATHER["file"])


rule weather_fit:
    input:
        station=WEATHER["file"],
    output:
        f"{RESULTS}/weather/{{quantity}}-{{search}}/model.json",
    log:
        f"{RESULTS}/logs/weather/{{quantity}}-{{search}}.log",
    wildcard_constraints:
        quantity="temperature|humidity",
        search=one_of(ON_CPU),
    conda:
        "../../envs/workflow.yaml"
    resources:
        mem_mb=2000,
        runtime=20,
    params:
        columns=station_columns,
        settings=lambda wildcards: as_json(WEATHER["searches"][wildcards.search]),
        versions=lambda wildcards: weather_versions(wildcards.search),
        code=code_of("weather_station"),
        station=STATION_CONTENT,
    shell:
        "srtool study weather fit {input.station:q} {output:q} --quantity {wildcards.quantity}"
        " --columns {params.columns:q} --settings {params.settings:q} --threads {threads}"
        " > {log:q} 2>&1"


use rule weather_fit as weather_fit_gpu with:
    wildcard_constraints:
        quantity="temperature|humidity",
        search=one_of(ON_TENSORFLOW),
    conda:
        "../../envs/gpu.yaml"
    resources:
        gpu=1,
        mem_mb=8000,
        runtime=60,


rule weather_trials:
    input:
        station=WEATHER["file"],
    output:
        f"{RESULTS}/weather/trials/{{contestant}}.json",
    log:
        f"{RESULTS}/logs/weather/trials-{{contestant}}.log",
    wildcard_constraints:
        contestant=one_of([*ON_CPU, "peers"]),
    conda:
        "../../envs/workflow.yaml"
    resources:
        mem_mb=2000,
        runtime=60,
    params:
        columns=station_columns,
        design=WEATHER_DESIGN,
        settings=lambda wildcards: as_json(WEATHER["searches"].get(wildcards.contestant, {})),
        versions=lambda wildcards: weather_versions(wildcards.contestant),
        code=code_of("weather_trials"),
        station=STATION_CONTENT,
    shell:
        "srtool study weather trials {input.station:q} {output:q}"
        " --contestant {wildcards.contestant} --columns {params.columns:q}"
        " --design {params.design:q} --settings {params.settings:q} --threads {threads}"
        " > {log:q} 2>&1"


use rule weather_trials as weather_trials_gpu with:
    wildcard_constraints:
        contestant=one_of(ON_TENSORFLOW),
    conda:
        "../../envs/gpu.yaml"
    resources:
        gpu=1,
        mem_mb=8000,
        runtime=240,


rule weather:
    input:
        station=WEATHER["file"],
        models=[f"{folder}/model.json" for folder in WEATHER_FITS],
        trials=expand(rules.weather_trials.output[0], contestant=["peers", *WEATHER["tested"]]),
    output:
        page=report(
            f"{RESULTS}/weather/report.html",
            caption="../report/weather.rst",
            category="Weather station",
            labels={"Name": "report.html"},
        ),
        reports=expand("{folder}/report.{kind}", folder=WEATHER_FITS, kind=["html", "json"]),
    log:
        f"{RESULTS}/logs/weather/report.log",
    conda:
        "../../envs/workflow.yaml"
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        folder=subpath(output.page, parent=True),
        columns=station_columns,
        design=WEATHER_DESIGN,
        code=code_of("weather_report"),
        page=page_content,
    shell:
        "srtool study weather report {input.station:q} {params.folder:q} {input.trials:q}"
        " --columns {params.columns:q} --design {params.design:q} > {log:q} 2>&1"
