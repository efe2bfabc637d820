"""Sets of integers as bitmaps: the aggregates that make them, and the functions that take them.

A bitmap is a state of `groupBitmap`, so it is stored, checked and merged as any other state is.
"""
