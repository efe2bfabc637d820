"""Merging parts: which ones, how, and what each engine and TTL do to their rows."""
