"""Differential equations from measured trajectories. See docs/dynamics.md."""
