"""Accumulators beyond the basic ones, and the scalar kernels that serve aggregates."""
