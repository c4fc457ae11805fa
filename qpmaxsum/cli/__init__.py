"""The `qpmaxsum` command."""
