"""Benchmarks for asv. Each runs in a new process, and so can choose its instruction set."""
