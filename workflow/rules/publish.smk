# With no declared output, this runs whenever it is asked for, and the committed copy never makes
# a fresh clone look up to date.
rule publish:
    """Replace the published tables and figures, and add the fits to the records that git keeps."""
    input:
        rules.fits.input,
        summaries=rules.score.output,
        pages=rules.weather.output.page if HAS_WEATHER else [],
    log:
        f"{RESULTS}/logs/publish.log",
    localrule: True
    conda:
        "../../envs/workflow.yaml"
    resources:
        mem_mb=500,
        runtime=1,
    params:
        results=lambda wildcards, input: os.path.dirname(input.summaries[0]),
        folder=PUBLISHED,
        plan=study_plan,
        run=published_run,
        weather="--weather" * HAS_WEATHER,
    shell:
        "srtool study publish {params.results:q} {params.folder:q} {input.summaries:q}"
        " --plan {params.plan:q} --run {params.run:q} {params.weather} > {log:q} 2>&1"
