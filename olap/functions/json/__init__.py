"""Functions on JSON, which is held as text. `include/json.h` is the one scanner under them all."""
