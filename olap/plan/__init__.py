"""Typed expressions and logical plans: immutable, picklable data."""
