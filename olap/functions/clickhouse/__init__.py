"""ClickHouse's scalar functions. `olap.functions.spoken` says how those that clash are named."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
