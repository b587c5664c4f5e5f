"""Sharif's test on six real weather stations, and whether the search finds their daily cycle.

    python benchmarks/stations.py FOLDER [--stations jena ...] [--effort normal] [--folds 10]

FOLDER holds the stations' files, which docs/weather.md lists. The output is a Markdown table.
"""

import argparse
import time
import warnings
from pathlib import Path

from srtool import SrtoolWarning, SymbolicRegressor
from srtool.search.compiling import warm_up
from srtool.study.weather_station import read_station
from srtool.study.weather_trials import Design, score_peers, score_search

SUMMER = (6, 7, 8)
# The file, its time, temperature and humidity, and the months of one season that it covers.
STATIONS = {
    "greensboro": (
        *("greensboro_tmy3_723170TYA.CSV", "Date (MM/DD/YYYY)", "Dry-bulb (C)", "RHum (%)"),
        SUMMER,
    ),
    "jena": ("jena_mpi_roof_2024.csv", "Date Time", "T (degC)", "rh (%)", SUMMER),
    "montreal": ("montreal_eccc_2012.csv", "Date/Time", "Temp (C)", "Rel Hum (%)", SUMMER),
    "newark": ("newark_nycflights13_weather.csv", "time_hour", "temp", "humid", SUMMER),
    "petrolina": (
        "petrolina_inmet_A307_2020.CSV",
        "Data",
        "TEMPERATURA DO AR - BULBO SECO, HORARIA (°C)",
        "UMIDADE RELATIVA DO AR, HORARIA (%)",
        (12, 1, 2),
    ),
    "skisf": ("skisf_campbell_toa5.dat", "TIMESTAMP", "AirTF_Avg", "RH", (3, 4, 5)),
}
TRIAL_NAMES = {"season": "one season", "year": "whole record", "timestamps": "timestamps, blocked"}


def main():
    warnings.simplefilter("ignore", SrtoolWarning)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--stations", nargs="+", choices=STATIONS, default=list(STATIONS))
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--folds", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    warm_up()

    print("| Station | Trial | Rows | srtool | Tree of depth 50 | Boosting |")
    print("|---|---|--:|--:|--:|--:|")
    start, losses, without_a_day = time.process_time(), [], []
    for name in arguments.stations:
        file, *columns, season = STATIONS[name]
        station, design = (
            read_station(arguments.folder / file, *columns),
            Design(season, arguments.folds),
        )
        whole = SymbolicRegressor(effort=arguments.effort, n_jobs=arguments.jobs).fit(
            station.frame[[station.time, station.humidity]], station.frame[station.temperature]
        )
        if not any(abs(period - 24) < 0.1 for period in whole.model_.periods):
            without_a_day.append(name)
        own = score_search(station, design, {"effort": arguments.effort}, arguments.jobs)
        peers = score_peers(station, design)
        for trial, label in TRIAL_NAMES.items():
            row = [own[trial], peers["tree"][trial], peers["boosting"][trial]]
            cells = " | ".join(f"{s['correlation']:.3f} ({s['r2']:.2f})" for s in row)
            print(f"| {name} | {label} | {row[0]['rows']:,} | {cells} |", flush=True)
            if not row[0]["correlation"] > row[1]["correlation"]:
                losses.append(f"{name} ({label})")

    print(f"\nThe 24 h cycle was not found on: {', '.join(without_a_day) or 'none'}.")
    print(f"The tree's correlation is as high or higher on: {', '.join(losses) or 'none'}.")
    print(f"CPU time: {time.process_time() - start:.0f} s.")


if __name__ == "__main__":
    main()
