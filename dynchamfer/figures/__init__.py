"""Figures that the command line and the suites share. Importing one loads matplotlib."""
