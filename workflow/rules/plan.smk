"""Which fits have a record that still stands, and which must run.

A fit's file is named after all that decides its result, so no modification time has a say.
"""

# The file's name lists a job's splits, and may have only 255 bytes.
MOST_SPLITS = 16


@cache
def planned_models():
    return {
        name: {
            **config["families"][model["family"]],
            "settings": model["settings"],
            "splits": model["splits"],
            "method": method_digest(
                config["task"], config["training_size"], model["adapter"], model["settings"]
            ),
            "versions": versions_of(model["adapter"], model["settings"]),
        }
        for name, model in MODELS.items()
    }


@cache
def earlier_records():
    return read_records(Path(RESULTS), Path(KEPT_RECORDS) if config["reuse"] else None)


def drawn_cases():
    return {name: read_cases(Path(RESULTS), name) for name in DATASETS if not is_missing(name)}


def standing_records():
    return valid_records(earlier_records(), planned_models(), drawn_cases())


def pending_fits():
    """The splits that have no record, by model and dataset."""
    standing, datasets, pending = standing_records(), drawn_cases(), {}
    for name, model in MODELS.items():
        if name in config["recorded_only"] or absent_packages(model["adapter"], model["settings"]):
            continue
        for dataset in datasets:
            if splits := [s for s in model["splits"] if (name, dataset, s) not in standing]:
                pending[name, dataset] = splits
    return pending


def all_cases(wildcards):
    return expand(rules.split.output.cases, dataset=obtained_datasets())


def all_fits(wildcards):
    announce_fits()
    if not workflow.dryrun:
        for name in obtained_datasets():
            checkpoints.split.get(dataset=name)
    files = {record["file"] for record in standing_records().values() if "file" in record}
    cases = drawn_cases()
    for (name, dataset), splits in pending_fits().items():
        model = planned_models()[name]
        for first in range(0, len(splits), MOST_SPLITS):
            own = splits[first : first + MOST_SPLITS]
            key = digest([model["method"], model["versions"], [cases[dataset].get(s) for s in own]])
            files.add(f"{RESULTS}/fits/{dataset}/{name}/{'-'.join(map(str, own))}.{key}.json")
    return sorted(files)


def reused_records(wildcards):
    return digest([record for record in standing_records().values() if "file" not in record])


def study_plan(wildcards):
    return json.dumps(
        {
            "task": config["task"],
            "training_size": config["training_size"],
            "datasets": {name: describe_dataset(entry) for name, entry in DATASETS.items()},
            "models": planned_models(),
            "scorecard": config["scorecard"],
            "records": KEPT_RECORDS,
            "reuse": config["reuse"],
        }
    )


def splits_of(wildcards):
    return [int(split) for split in wildcards.splits.split("-")]


def fit_runtime(wildcards):
    return 5 + MODELS[wildcards.model]["minutes_per_fit"] * len(splits_of(wildcards))


def published_run(wildcards):
    """What a reader needs to repeat the run. Where the tables were read from is not part of it."""
    return json.dumps(
        {
            "snakemake": version("snakemake"),
            "recorded_only": config["recorded_only"],
            "sha256": {
                name: [checksum(entry["file"])] if "file" in entry else entry.get("sha256")
                for name, entry in DATASETS.items()
            },
        }
    )


def opening_notices():
    standing, pending = standing_records(), pending_fits()
    seconds = {}
    for (name, _), splits in pending.items():
        seconds[name] = seconds.get(name, 0) + len(splits) * MODELS[name]["seconds_per_fit"]
    total = sum(seconds.values())
    cost = f"{total / 3600:.1f} core-hours" if total > 3600 else f"{total / 60:.1f} core-minutes"
    yield (
        f"{len(standing):,} fits have a record, and {sum(map(len, pending.values())):,} "
        f"are still to run. Expected cost of those: about {cost}."
    )
    if slow := [name for name in seconds if seconds[name] > 3600]:
        hours = ", ".join(f"{name} {seconds[name] / 3600:.0f} h" for name in slow)
        yield f"The longest: {hours}. Ctrl-C loses no finished job."
        # A list on the command line replaces the config's.
        held = ",".join([*config["recorded_only"], *slow])
        yield f"To run no more of these, add: --config 'recorded_only=[{held}]'"
    if HAS_WEATHER and not Path(RESULTS, "weather/report.html").exists():
        fits = 4 + 3 * config["weather"]["folds"] * len(config["weather"]["tested"])
        yield f"Not counted: {fits} fits to the weather station, which `weather: null` leaves out."
    if missing := [name for name in DATASETS if is_missing(name)]:
        yield f"Each run also tries again to obtain {', '.join(missing)}."
    if any(model["adapter"] == "qlattice" for model in MODELS.values()):
        yield "The QLattice's package, feyn, is licensed for non-commercial use only."
    for name, model in MODELS.items():
        if absent := absent_packages(model["adapter"], model["settings"]):
            yield f"{', '.join(absent)} is not installed, so {name} is left out but for its records."
        elif name in config["recorded_only"] and not any(model == name for model, *_ in standing):
            yield f"{name} is recorded_only and no record of it stands, so it is left out."


@cache
def announce_fits():
    """Once, and only for a target that needs the fits."""
    if workflow.is_main_process:
        logger.warning("\n".join(opening_notices()))


HAS_WEATHER = bool(config["weather"]) and not (
    any(search.get("backend") == "tensorflow" for search in config["weather"]["searches"].values())
    and absent_packages("srtool_tensorflow", {})
)

if config["weather"] and not HAS_WEATHER and workflow.is_main_process:
    logger.warning("tensorflow is not installed, so the weather station is left out.")
