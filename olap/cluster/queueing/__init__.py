"""The coordinator's queue on disk, of inserted rows that are sent in the background."""
