"""Timings beside peers, and accuracy over many seeds. Each module prints Markdown tables."""
