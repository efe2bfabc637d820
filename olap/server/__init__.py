"""`olap serve`: ClickHouse's two protocols over one database. Nothing here is public."""
