"""Columns of dates, times of day and parts of dates, made into timestamps."""
