"""The aggregate functions: their types, and the accumulators that compute them.

Stored states carry a function's name, so a name may gain aliases but never change.
"""
