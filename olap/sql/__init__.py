"""SQL text to syntax trees. Nothing here knows of tables, functions or types."""
