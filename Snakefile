"""Compare srtool with its peers on small training samples. See docs/study.md."""

from snakemake.utils import min_version

min_version("9.0")


configfile: f"{workflow.basedir}/config/config.yaml"


include: "workflow/rules/common.smk"
include: "workflow/rules/download.smk"
include: "workflow/rules/split.smk"
include: "workflow/rules/plan.smk"
include: "workflow/rules/fit.smk"
include: "workflow/rules/score.smk"


if HAS_WEATHER:

    include: "workflow/rules/weather.smk"


if "forecasting" in config:

    include: "workflow/rules/forecasts.smk"


if config["odebench"]:

    include: "workflow/rules/odebench.smk"


include: "workflow/rules/publish.smk"


report: "workflow/report/study.rst"


rule all:
    default_target: True
    localrule: True
    input:
        rules.fits.input,
        rules.score.output,
        rules.weather.output if HAS_WEATHER else [],
