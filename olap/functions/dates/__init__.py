"""The functions and operators of dates, times and intervals.

Invariant: no plan depends on the connection's time zone. A call on a TIMESTAMPTZ is bound as one
on its wall time, or as a form that takes the zone as its last argument.
"""
