"""The kinds of number that flags take."""

import argparse

_MOST_WORKERS = 256


def port(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**16:
        raise argparse.ArgumentTypeError(f"a port is a number from 0 to 65535, not {text!r}")
    return int(text)


def worker_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _MOST_WORKERS:
        raise argparse.ArgumentTypeError(f"give a number from 1 to {_MOST_WORKERS}, not {text!r}")
    return int(text)
