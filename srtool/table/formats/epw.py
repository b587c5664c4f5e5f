"""EnergyPlus weather files, whose columns are known by their position alone."""

from srtool.table.cells.rows import Row

HEADER_LINE = 8
# The name, the unit, and the number from which on a value is missing.
_FIELDS: list[tuple[str, str, float | None]] = [
    *((name, "", None) for name in ("year", "month", "day", "hour", "end_minute", "data_source")),
    ("dry_bulb_temperature", "°C", 99.9),
    ("dew_point_temperature", "°C", 99.9),
    ("relative_humidity", "%", 999),
    ("station_pressure", "Pa", 999999),
    ("extraterrestrial_horizontal_radiation", "Wh/m²", 9999),
    ("extraterrestrial_direct_normal_radiation", "Wh/m²", 9999),
    ("horizontal_infrared_radiation", "Wh/m²", 9999),
    ("global_horizontal_radiation", "Wh/m²", 9999),
    ("direct_normal_radiation", "Wh/m²", 9999),
    ("diffuse_horizontal_radiation", "Wh/m²", 9999),
    ("global_horizontal_illuminance", "lux", 999999),
    ("direct_normal_illuminance", "lux", 999999),
    ("diffuse_horizontal_illuminance", "lux", 999999),
    ("zenith_luminance", "cd/m²", 9999),
    ("wind_direction", "deg", 999),
    ("wind_speed", "m/s", 999),
    ("total_sky_cover", "", 99),
    ("opaque_sky_cover", "", 99),
    ("visibility", "km", 9999),
    ("ceiling_height", "m", 99999),
    ("present_weather_observation", "", 9),
    ("present_weather_codes", "", 999999999),
    ("precipitable_water", "mm", 999),
    ("aerosol_optical_depth", "", 0.999),
    ("snow_depth", "cm", 999),
    ("days_since_last_snowfall", "", 99),
    ("albedo", "", 999),
    ("liquid_precipitation_depth", "mm", 999),
    ("liquid_precipitation_quantity", "h", 99),
]
UNITS = {name: unit for name, unit, _ in _FIELDS if unit}
LOWEST_CODES = {name: [float(code)] for name, _, code in _FIELDS if code} | {
    **{name: [999900.0, 999999.0] for name, unit, _ in _FIELDS if unit == "lux"},
    "ceiling_height": [77777.0, 88888.0, 99999.0],  # unlimited, cirroform, unknown
}


def with_names(rows: list[Row]) -> list[Row] | None:
    """The rows with names in place of the last line of the preamble; None for any other file."""
    starts = [row.cells[0].upper() if row.cells else "" for row in rows[: HEADER_LINE + 1]]
    if len(starts) <= HEADER_LINE or (starts[0], starts[-2]) != ("LOCATION", "DATA PERIODS"):
        return None
    names = [name for name, _, _ in _FIELDS[: len(rows[HEADER_LINE].cells)]]
    return [*rows[: HEADER_LINE - 1], Row(HEADER_LINE, names), *rows[HEADER_LINE:]]
