"""What every library's column becomes on its way into a frame."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from olap.errors import DataError, NotSupportedError
from olap.formats.arrow_types import sql_type
from olap.types import BLOB, Type

CONVERSION_ERRORS = (
    DataError,
    NotSupportedError,
    pa.ArrowException,
    ArithmeticError,
    RecursionError,
    TypeError,
    ValueError,
)


class Column(NamedTuple):
    """A column whose type is known, and whose values are converted only if a query reads them."""

    type: Type
    convert: Callable[[], pa.Array | pa.ChunkedArray]
    owner: object = None

    @classmethod
    def of_arrow(cls, values: pa.Array | pa.ChunkedArray) -> "Column":
        return cls(sql_type(values.type), lambda: values)

    def load(self, name: str, frame: str) -> pa.ChunkedArray:
        try:
            values = self.convert()
        except CONVERSION_ERRORS as error:
            is_unsupported = isinstance(error, NotSupportedError | NotImplementedError)
            kind = NotSupportedError if is_unsupported else DataError
            raise kind(f'cannot read column "{name}" of "{frame}": {error}') from None
        return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])


def adapted(adapt: Callable[[Any], Column], source: object) -> Column:
    """The column; or, if it has no SQL type, one that fails when it is read."""
    try:
        return adapt(source)
    except CONVERSION_ERRORS as error:
        return Column(BLOB, partial(_fail, error.with_traceback(None)))


def _fail(error: Exception) -> pa.Array:
    raise error
