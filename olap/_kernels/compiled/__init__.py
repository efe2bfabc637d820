"""The places where a running query can switch to code that `olap.jit` has compiled."""
