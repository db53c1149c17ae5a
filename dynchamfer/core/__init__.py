"""Metrics, definitions, input checks and atomic writes: what every other part builds on."""
