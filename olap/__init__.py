"""An embedded, columnar SQL engine for ETL scripts."""

from olap.api.connection import Connection, connect, sql
from olap.api.result import Result
from olap.errors import (
    DatabaseError,
    DataError,
    Error,
    IntegrityError,
    InternalError,
    NotSupportedError,
    OperationalError,
    ProgrammingError,
)

__version__ = "0.1.0"

# What PEP 249 asks a module to say of itself. Threads share the module, not a connection.
apilevel = "2.0"
paramstyle = "qmark"
threadsafety = 1

__all__ = [
    "Connection",
    "DataError",
    "DatabaseError",
    "Error",
    "IntegrityError",
    "InternalError",
    "NotSupportedError",
    "OperationalError",
    "ProgrammingError",
    "Result",
    "connect",
    "sql",
]
