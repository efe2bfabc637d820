"""Functions on JSON, which is held as text. `include/json.h` is the one scanner under them all."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
