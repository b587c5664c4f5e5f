"""Structures and rows to constants: one tape format, and the back ends that fit it."""
