"""Figures from result files. Nothing here computes a distance."""
