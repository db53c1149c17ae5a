"""Nearest neighbours on each device. Ties go to the lower row.

A pair's points are numbered together: the rows of x, and then those of y.
"""
