"""Benchmarks for asv. Each runs in a new process, which is how one can choose its instruction set."""
