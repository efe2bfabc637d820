"""Read the command line, run what it names, and turn the outcome into an exit code."""

import argparse
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

import olap
from olap.cli.output import FORMATS
from olap.cli.scripts import Scripts
from olap.dialects import Dialect

FAILED = 1  # argparse exits with 2 for a wrong command line
_BY_SIGNAL = 128
_COMMANDS = ("serve", "cluster")


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    warnings.showwarning = _show_warning
    try:
        if arguments[:1] == ["serve"]:
            from olap.cli import serve

            serve.run(arguments[1:])
        elif arguments[:1] == ["cluster"]:
            from olap.cli import cluster

            cluster.run(arguments[1:])
        else:
            options = _options(arguments)
            with olap.connect(options.database, dialect=options.dialect) as connection:
                _run(Scripts(connection, options.format), options.scripts)
        sys.stdout.flush()
    except BrokenPipeError:
        # As with `| head`. Python would flush again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BY_SIGNAL + signal.SIGPIPE
    except (olap.Error, olap.Warning, OSError) as error:
        print(f"olap: {error}", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        return _BY_SIGNAL + signal.SIGINT
    return 0


def _show_warning(message: Warning | str, *_place: object, **_more: object) -> None:
    print(f"olap: warning: {message}", file=sys.stderr)


def _run(scripts: Scripts, given: Sequence[str | Path]) -> None:
    if not given and sys.stdin.isatty():
        from olap.cli.shell import Shell

        Shell(scripts).run()
        return
    for each in given or [Path("-")]:
        if isinstance(each, Path):
            scripts.run_file(each)
        else:
            scripts.run(each)
    if scripts.in_transaction:
        raise olap.ProgrammingError("a transaction was left open, and is rolled back. Add COMMIT")


def _options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="olap",
        description="Run SQL from -c, -f or standard input. In a terminal, start a shell."
        " See also: olap serve --help, olap cluster --help",
        epilog="Exits with 0 if every statement ran, 1 at the first that fails, 2 on wrong use.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("database", nargs="?", default=":memory:", help="a folder; by default, one in memory")
    add("-c", dest="scripts", action="append", metavar="SQL", help="run these statements")
    add("-f", dest="scripts", action="append", type=Path, metavar="FILE", help="run this file")
    add("--format", choices=FORMATS, default="table", help="of results; by default a table")
    add("--dialect", choices=[each.value for each in Dialect], default=Dialect.DUCKDB.value)
    add("--version", action="version", version=f"olap {olap.__version__}")
    options = parser.parse_args(arguments)
    if options.database in _COMMANDS:
        parser.error(
            f"{options.database} must come first. For a folder, write ./{options.database}"
        )
    return options
