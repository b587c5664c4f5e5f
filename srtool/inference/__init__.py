"""The one fit."""
