"""The table functions by name, and which of them reads a file that is named as a table.

The readers are imported on first use: they bring in pyarrow's larger modules.
"""

from collections.abc import Callable, Mapping

import pyarrow as pa

from olap.errors import NotSupportedError, ProgrammingError
from olap.formats.arguments import integer, unknown
from olap.formats.files import codec_of
from olap.formats.frame import Frame
from olap.formats.ipc import ipc_format
from olap.formats.readers import read_files
from olap.formats.series import Repeated, Series
from olap.formats.table_call import TableCall
from olap.formats.whole_files import WholeFiles
from olap.functions import bind_call, cast_to
from olap.functions.surroundings import require_constant
from olap.plan.expressions import Literal
from olap.plan.table import Table
from olap.types import BIGINT, INTERVAL, TIMESTAMP, TIMESTAMPTZ, UBIGINT, VARCHAR, Field, Kind, Type

_MICROSECONDS_A_DAY = 86_400 * 10**6
_MOMENTS = frozenset(
    [
        *(Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ),
        *(Kind.TIMESTAMP_S, Kind.TIMESTAMP_MS, Kind.TIMESTAMP_NS),
    ]
)


def function_names() -> list[str]:
    return list(_FUNCTIONS)


def is_table_function(name: str) -> bool:
    return name in _FUNCTIONS or name.startswith(("duckdb_", "pragma_"))


def open_function(call: TableCall) -> Table:
    if call.name.startswith("pragma_"):
        name = call.name.removeprefix("pragma_")
        if name not in _UNSUPPORTED_PRAGMAS:
            raise ProgrammingError(f'there is no PRAGMA "{name}"')
        raise NotSupportedError(f"PRAGMA {name} is not supported")
    if call.name in _UNSUPPORTED or call.name.startswith("duckdb_"):
        raise NotSupportedError(f"the table function {call.name} is not supported")
    if call.name not in _FUNCTIONS:
        raise unknown("there is no table function", call.name, _FUNCTIONS)
    return _FUNCTIONS[call.name](call)


def function_for_file(path: str) -> str | None:
    """The table function that reads a file with this name's ending."""
    stem, _, ending = (path.rpartition(".")[0] if codec_of(path) else path).lower().rpartition(".")
    return _ENDINGS.get(ending) if stem else None


def _read_parquet(call: TableCall) -> Table:
    from olap.formats.parquet import parquet_format

    return read_files(call, parquet_format)


def _read_csv(call: TableCall) -> Table:
    from olap.formats.csv import csv_format

    return read_files(call, csv_format)


def _read_json(call: TableCall) -> Table:
    from olap.formats.json_files import json_format, json_text_format

    return read_files(call, json_text_format if "_objects" in call.name else json_format)


def _read_arrow(call: TableCall) -> Table:
    return read_files(call, ipc_format)


def _read_native(call: TableCall) -> Table:
    from olap.formats.native.files import native_format

    return read_files(call, native_format)


def _series(call: TableCall) -> Table:
    """`range` stops short of its end, and `generate_series` does not. A NULL leaves no rows."""
    arguments = call.arguments
    if call.options or not 1 <= len(arguments) <= 3:
        raise ProgrammingError(f"{call.name} takes (stop), (start, stop) or (start, stop, step)")
    is_time = len(arguments) == 3 and any(
        each.type == INTERVAL or each.type.kind in _MOMENTS for each in arguments
    )
    type_ = TIMESTAMP if is_time else BIGINT
    if any(each.type.kind is Kind.TIMESTAMPTZ for each in arguments):
        type_ = TIMESTAMPTZ
    if any(argument.value is None for argument in arguments):
        return Series(call.name, type_, range(0))
    if not is_time:
        numbers = [_whole(call, argument) for argument in arguments]
    else:
        start, stop, step = map(_converted, arguments, (type_, type_, INTERVAL))
        months, days, microseconds = step.value
        if max(abs(start.value), abs(stop.value)) >= 2**63 - 1:
            raise ProgrammingError(f"the ends of {call.name} must be finite")
        if min(step.value) < 0 < max(step.value):
            raise ProgrammingError(f"the parts of the step of {call.name} must have one sign")
        if months or (days and type_ == TIMESTAMPTZ):  # such steps differ in length
            values = call.as_array(bind_call(call.name, [start, stop, step])).flatten()
            fields = (Field(call.name, type_),)
            return Frame(call.name, fields, len(values), lambda _: pa.chunked_array([values]))
        numbers = [start.value, stop.value, days * _MICROSECONDS_A_DAY + microseconds]
    if not all(-(2**63) <= number < 2**63 for number in numbers):
        raise ProgrammingError(f"the arguments of {call.name} must fit {type_}")
    if numbers[2:] == [0]:
        raise ProgrammingError(f"the step of {call.name} must not be zero")
    steps = range(*numbers)
    beyond = 0 if call.name == "range" else 1 if steps.step > 0 else -1
    return Series(call.name, type_, range(steps.start, steps.stop + beyond, steps.step))


def _numbers(call: TableCall) -> Table:
    given = [_whole(call, argument) for argument in call.arguments]
    if call.options or len(given) > 3 or min(given, default=0) < 0 or given[2:] == [0]:
        raise ProgrammingError("numbers takes (count), (first, count) or (first, count, step)")
    first, count, *step = given if len(given) > 1 else (0, *(given or [2**64]))
    return Series(call.name, UBIGINT, range(first, min(first + count, 2**64), *step), "number")


def _whole(call: TableCall, argument: Literal) -> int:
    given = _converted(argument, BIGINT) if argument.type == VARCHAR else argument
    return integer(f"an argument of {call.name}", given)


def _converted(argument: Literal, type_: Type) -> Literal:
    if argument.type not in (type_, VARCHAR) and argument.type.kind not in _MOMENTS:
        raise ProgrammingError("a series over time takes two dates or timestamps, and an interval")
    return require_constant(cast_to(argument, type_), "an argument of a series")


def _repeat(call: TableCall) -> Table:
    if call.options or len(call.arguments) != 2:
        raise ProgrammingError("repeat takes a value, and how many times to give it")
    value, count = call.arguments
    text = require_constant(cast_to(value, VARCHAR), "the value of repeat").value
    return _repeated(call, {text or "NULL": value}, count)


def _repeat_row(call: TableCall) -> Table:
    if not call.arguments or set(call.options) != {"num_rows"}:
        raise ProgrammingError("repeat_row takes values, and then num_rows = a count")
    values = {f"column{place}": value for place, value in enumerate(call.arguments)}
    return _repeated(call, values, call.options["num_rows"])


def _repeated(call: TableCall, values: Mapping[str, Literal], count: Literal) -> Table:
    rows = integer(f"the count of {call.name}", count)
    if not 0 <= rows < 2**63:
        raise ProgrammingError(f"the count of {call.name} must be a BIGINT, and not negative")
    fields = tuple([Field(name, value.type) for name, value in values.items()])
    return Repeated(call.name, fields, list(map(call.as_array, values.values())), rows)


_FUNCTIONS: dict[str, Callable[[TableCall], Table]] = {
    "read_parquet": _read_parquet,
    "parquet_scan": _read_parquet,
    "read_csv": _read_csv,
    "read_csv_auto": _read_csv,
    **dict.fromkeys(["read_json", "read_json_auto", "read_ndjson", "read_ndjson_auto"], _read_json),
    **dict.fromkeys(["read_json_objects", "read_json_objects_auto"], _read_json),
    "read_ndjson_objects": _read_json,
    "read_arrow": _read_arrow,
    "read_native": _read_native,
    **dict.fromkeys(["glob", "read_text", "read_blob"], WholeFiles),
    "range": _series,
    "generate_series": _series,
    "numbers": _numbers,
    "numbers_mt": _numbers,
    "repeat": _repeat,
    "repeat_row": _repeat_row,
}
_UNSUPPORTED = (
    *("parquet_file_metadata", "parquet_kv_metadata", "parquet_metadata", "parquet_schema"),
    *("read_xlsx", "sniff_csv"),
    # ClickHouse's
    *("cluster", "dictionary", "file", "format", "generaterandom", "input", "merge", "mysql"),
    *("null", "postgresql", "remote", "s3", "sqlite", "url", "zeros"),
)
_UNSUPPORTED_PRAGMAS = (
    *("collations", "functions", "metadata_info", "platform", "storage_info", "user_agent"),
    *("enable_optimizer", "disable_optimizer", "enable_profiling", "disable_profiling"),
    *("enable_verification", "disable_verification", "force_checkpoint", "verify_parallelism"),
)
_ENDINGS = {
    "parquet": "read_parquet",
    "csv": "read_csv",
    "tsv": "read_csv",
    "json": "read_json",
    "jsonl": "read_json",
    "ndjson": "read_json",
    "native": "read_native",
    **dict.fromkeys(["arrow", "arrows", "feather", "ipc"], "read_arrow"),
}
