"""Exact measures between two fixed clouds."""
