"""Functions on lists, arrays, structs and maps."""

from olap.functions.nested import arithmetic, lists, maps, search, subscripts
from olap.functions.nested.structs import bind_field, bind_struct

__all__ = [
    "arithmetic",
    "bind_field",
    "bind_struct",
    "lists",
    "maps",
    "search",
    "subscripts",
]
