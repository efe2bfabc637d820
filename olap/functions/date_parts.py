"""The functions of dates are declared in `dates`."""

from olap.functions import dates

__all__ = ["dates"]
