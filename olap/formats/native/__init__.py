"""ClickHouse's binary formats: Native blocks, RowBinary, and compressed frames."""
