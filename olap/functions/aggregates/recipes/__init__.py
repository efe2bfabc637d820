"""ClickHouse's aggregates, each written in terms of a declared one.

The types of stored states carry a recipe's name, and their bytes are those of the aggregate that
it chooses. So neither may change.
"""
