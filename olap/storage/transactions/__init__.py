"""The catalog, and the snapshots and commits that processes share through it."""
