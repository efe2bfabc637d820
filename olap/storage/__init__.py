"""MergeTree: tables as immutable parts, listed by one transactional catalog."""
