"""Functions that write values into a template, and sizes for people to read."""

from olap._kernels.functions import templates as kernels
from olap.errors import DataError, Error
from olap.functions.implementation import Implementation, Native, costly
from olap.functions.registry import ANY, MORE, Overload, Signature
from olap.functions.text import scalar
from olap.functions.values import int64s, show
from olap.plan.expressions import Call, Expression
from olap.types import BIGINT, BOOLEAN, DOUBLE, HUGEINT, UBIGINT, VARCHAR, Type


def _written_as(type_: Type) -> Type:
    if type_.is_integer:
        return HUGEINT if type_ in (UBIGINT, HUGEINT) else BIGINT
    if type_.is_numeric:
        return DOUBLE
    return BOOLEAN if type_ == BOOLEAN else VARCHAR


def _filled_type(_: Expression, *values: Expression) -> Signature:
    return Signature([VARCHAR, *[_written_as(value.type) for value in values]], VARCHAR)


def _fill(bound: Call) -> Implementation:
    def error(template: str, *_: object) -> Error:
        types = ", ".join(str(value.type) for value in bound.arguments[1:])
        return DataError(
            f"the template {show(template, VARCHAR)} of {bound.name} is malformed, or does not "
            f"fit the values ({types}). You may need a cast"
        )

    return Native(kernels.fill, bound.arguments, int64s(bound.name == "printf"), error, costly=True)


_FILLING = [Overload(each, _filled_type, _fill) for each in ((VARCHAR,), (VARCHAR, ANY, MORE))]

scalar(
    "printf",
    overloads=_FILLING,
    doc="A template with the values in place of its `%` fields, as in C. The flag `,` separates "
    "thousands.",
    examples={"printf('%-4s|%05.1f', 'ab', 2.5)": "ab  |002.5", "printf('%,d', 1234)": "1,234"},
)
scalar(
    "format",
    overloads=_FILLING,
    doc="A template with the values in place of its `{}` fields, much as in Python.",
    examples={"format('{1} {0:>5.2f}', 2.5, 'is')": "is  2.50", "format('{:,}', 1234)": "1,234"},
)
scalar(
    "format_bytes",
    aliases=["formatReadableSize"],
    overloads=[Overload((BIGINT,), VARCHAR, costly(kernels.size, int64s(1024)))],
    doc="A number of bytes in KiB, MiB and so on.",
    examples={"format_bytes(1600)": "1.5 KiB"},
)
scalar(
    "formatReadableDecimalSize",
    overloads=[Overload((BIGINT,), VARCHAR, costly(kernels.size, int64s(1000)))],
    doc="A number of bytes in kB, MB and so on.",
    examples={"formatReadableDecimalSize(1600)": "1.6 kB"},
)
