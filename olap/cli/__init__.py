"""The `olap` command."""
