"""The table functions by name, and which of them reads a file that is named as a table.

The readers are imported on first use: they bring in pyarrow's larger modules.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from olap.errors import NotSupportedError, ProgrammingError
from olap.formats.arguments import integer, texts, unknown
from olap.formats.files import File, find_files
from olap.formats.series import Series
from olap.plan.expressions import Literal
from olap.plan.table import Table
from olap.types import BIGINT, INTERVAL, TIMESTAMP, Kind, Type

_MICROSECONDS_A_DAY = 86_400 * 10**6
_MICROSECONDS_A_TICK = {
    Kind.DATE: _MICROSECONDS_A_DAY,
    Kind.TIMESTAMP_S: 10**6,
    Kind.TIMESTAMP_MS: 10**3,
    Kind.TIMESTAMP: 1,
}


@dataclass(frozen=True, slots=True)
class TableCall:
    name: str
    arguments: Sequence[Literal]
    options: Mapping[str, Literal]
    parse_type: Callable[[str], Type]  # for the options that name SQL types


def open_function(call: TableCall) -> Table:
    if call.name in _UNSUPPORTED or call.name.startswith(("duckdb_", "pragma_")):
        raise NotSupportedError(f"the table function {call.name} is not supported")
    if call.name not in _FUNCTIONS:
        raise unknown("there is no table function", call.name, _FUNCTIONS)
    return _FUNCTIONS[call.name](call)


def function_for_file(path: str) -> str | None:
    """The table function that reads a file with this name's ending."""
    stem, _, ending = path.lower().removesuffix(".gz").removesuffix(".zst").rpartition(".")
    return _ENDINGS.get(ending) if stem else None


def _read_parquet(call: TableCall) -> Table:
    from olap.formats.parquet import parquet_table

    for name, value in call.options.items():
        if value.value is not False:
            raise NotSupportedError(f'the option "{name}" of {call.name} is not supported')
    return parquet_table(_files(call))


def _read_csv(call: TableCall) -> Table:
    from olap.formats.csv import csv_table
    from olap.formats.csv_options import csv_options

    return csv_table(_files(call), csv_options(call.options, call.parse_type))


def _files(call: TableCall) -> tuple[File, ...]:
    if len(call.arguments) != 1:
        raise ProgrammingError(f"{call.name} takes one path, glob or list of them, then options")
    return find_files(texts(f"the path of {call.name}", call.arguments[0]))


def _range(call: TableCall) -> Table:
    return Series(call.name, *_steps(call))


def _generate_series(call: TableCall) -> Table:
    type_, steps = _steps(call)
    if any(argument.value is None for argument in call.arguments):
        return Series(call.name, type_, steps)
    stop = steps.stop + (1 if steps.step > 0 else -1)
    return Series(call.name, type_, range(steps.start, stop, steps.step))


def _steps(call: TableCall) -> tuple[Type, range]:
    """The type of a series and its values, short of the end. A NULL argument leaves none."""
    arguments = call.arguments
    if call.options or not 1 <= len(arguments) <= 3:
        raise ProgrammingError(f"{call.name} takes (stop), (start, stop) or (start, stop, step)")
    type_ = TIMESTAMP if len(arguments) == 3 and arguments[2].type == INTERVAL else BIGINT
    if any(argument.value is None for argument in arguments):
        return type_, range(0)
    if type_ == TIMESTAMP:
        numbers = [_microseconds(call.name, argument) for argument in arguments]
    else:
        numbers = [integer(f"an argument of {call.name}", argument) for argument in arguments]
    if not all(-(2**63) <= number < 2**63 for number in numbers):
        raise ProgrammingError(f"the arguments of {call.name} must fit {type_}")
    if numbers[2:] == [0]:
        raise ProgrammingError(f"the step of {call.name} must not be zero")
    return type_, range(*numbers)


def _microseconds(function: str, argument: Literal) -> int:
    if argument.type == INTERVAL and not argument.value[0]:
        return int(argument.value[1] * _MICROSECONDS_A_DAY + argument.value[2])
    if argument.type.kind not in _MICROSECONDS_A_TICK:
        raise NotSupportedError(
            f"{function} over time takes two values of DATE or TIMESTAMP, and a step without months"
        )
    microseconds = int(argument.value * _MICROSECONDS_A_TICK[argument.type.kind])
    if abs(microseconds) >= 2**63 - 1:
        raise ProgrammingError(f"the ends of {function} must be finite")
    return microseconds


_FUNCTIONS: dict[str, Callable[[TableCall], Table]] = {
    "read_parquet": _read_parquet,
    "parquet_scan": _read_parquet,
    "read_csv": _read_csv,
    "read_csv_auto": _read_csv,
    "range": _range,
    "generate_series": _generate_series,
}
_UNSUPPORTED = (
    "read_json",
    "read_json_auto",
    "read_ndjson",
    "read_text",
    "read_blob",
    "repeat",
    "unnest",
)
_ENDINGS = {
    "parquet": "read_parquet",
    "csv": "read_csv",
    "tsv": "read_csv",
    "json": "read_json",
    "jsonl": "read_json",
    "ndjson": "read_json",
}
