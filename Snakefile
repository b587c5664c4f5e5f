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


# A config for one of these tracks asks for that track, and not for the hours of the default study.
OTHER_TRACKS = []


if HAS_WEATHER:

    include: "workflow/rules/weather.smk"


if "forecasting" in config:

    include: "workflow/rules/forecasts.smk"

    OTHER_TRACKS += rules.forecasts.output


if config["odebench"]:

    include: "workflow/rules/odebench.smk"

    OTHER_TRACKS += rules.odebench.output


include: "workflow/rules/publish.smk"


if not OTHER_TRACKS:

    report: "workflow/report/study.rst"


rule all:
    default_target: True
    localrule: True
    input:
        OTHER_TRACKS
        or [*rules.fits.input, *rules.score.output, *(rules.weather.output if HAS_WEATHER else [])],
