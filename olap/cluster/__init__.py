"""Tables and queries on the workers of a Dask cluster. Nothing embedded imports this package."""
