"""The dynamic suites: a module for each, and the command that runs them."""
