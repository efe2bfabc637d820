"""ClickHouse's scalar functions. `olap.functions.spoken` says how those that clash are named."""
