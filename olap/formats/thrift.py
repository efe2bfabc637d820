"""Thrift's compact protocol, as far as the footers of Parquet files use it."""

from itertools import islice
from typing import Any, TypeAlias

from olap.errors import DataError

# For each field's number, its type's code and its value. A list is its elements' code and them.
Struct: TypeAlias = dict[int, tuple[int, Any]]

_TRUE, _FALSE, _BYTE, _I16, _I32, I64, _DOUBLE, _BINARY, LIST, _SET, _MAP, STRUCT = range(1, 13)
_FIXED_SIZES = {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}  # a field's truth is in its code
_LONG_LIST = 15
_DEEPEST = 32


def decode(data: bytes) -> Struct:
    try:
        return _Reader(data).struct(_DEEPEST)
    except (StopIteration, KeyError, ValueError):
        raise DataError("the footer of a Parquet file is malformed") from None


def encode(struct: Struct) -> bytes:
    """In a list of structs, an element may be bytes that this has returned."""
    out = bytearray()
    _put_struct(out, struct)
    return bytes(out)


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._bytes = iter(data)

    def struct(self, depth: int) -> Struct:
        fields: Struct = {}
        number = 0
        while header := next(self._bytes):
            step, code = divmod(header, 16)
            number = number + step if step else self._value(_I16, depth)
            fields[number] = code, None if code in (_TRUE, _FALSE) else self._value(code, depth)
        return fields

    def _value(self, code: int, depth: int) -> Any:
        if not depth:
            raise ValueError("nested too deeply")
        if code in (_I16, _I32, I64):
            zigzag = self._unsigned()
            return (zigzag >> 1) ^ -(zigzag & 1)
        if code == STRUCT:
            return self.struct(depth - 1)
        if code == LIST:
            count, element = divmod(next(self._bytes), 16)
            count = self._unsigned() if count == _LONG_LIST else count
            return element, [self._value(element, depth - 1) for _ in range(count)]
        size = self._unsigned() if code == _BINARY else _FIXED_SIZES[code]
        if len(value := bytes(islice(self._bytes, size))) < size:
            raise ValueError("cut short")
        return value

    def _unsigned(self) -> int:
        value = shift = 0
        while (byte := next(self._bytes)) >= 0x80:
            value |= (byte & 0x7F) << shift
            shift += 7
        if (value := value | byte << shift) >> 64:
            raise ValueError("over 64 bits")
        return value


def _put_struct(out: bytearray, struct: Struct) -> None:
    previous = 0
    for number, (code, value) in struct.items():
        if 0 < number - previous < 16:
            out.append((number - previous) * 16 + code)
        else:
            out.append(code)
            _put(out, _I16, number)
        if value is not None:
            _put(out, code, value)
        previous = number
    out.append(0)


def _put(out: bytearray, code: int, value: Any) -> None:
    if isinstance(value, bytes):
        if code == _BINARY:
            _put_unsigned(out, len(value))
        out += value
    elif code == STRUCT:
        _put_struct(out, value)
    elif code == LIST:
        element, items = value
        out.append(min(len(items), _LONG_LIST) * 16 + element)
        if len(items) >= _LONG_LIST:
            _put_unsigned(out, len(items))
        for item in items:
            _put(out, element, item)
    else:
        _put_unsigned(out, (value << 1) ^ (value >> 63))


def _put_unsigned(out: bytearray, value: int) -> None:
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
