"""The `dynchamfer` command."""
