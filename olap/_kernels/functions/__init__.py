"""The compiled loops of scalar functions and casts. `include/scalar.h` has their contract."""
