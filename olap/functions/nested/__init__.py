"""Functions on lists, arrays, structs and maps."""
