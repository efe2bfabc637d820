"""ClickHouse's HTTP interface. An event loop moves the bytes, and a thread runs each query."""
