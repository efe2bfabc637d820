"""Fuzz one target under libFuzzer: `make fuzz TARGET=csv`. Further arguments are libFuzzer's.

The inputs that reach new code are kept in `build/fuzz/TARGET`, and one that fails beside that.
"""

import sys
from pathlib import Path
from types import FunctionType

import atheris
from targets import TARGETS

import olap


def instrument(package: str | tuple[str, ...]) -> None:
    """Let its functions guide the search, as the kernels do. All of olap would take minutes."""
    for module in [each for name, each in sys.modules.items() if name.startswith(package)]:
        classes = [each for each in vars(module).values() if isinstance(each, type)]
        for value in [each for owner in (module, *classes) for each in vars(owner).values()]:
            if isinstance(value, FunctionType) and value.__module__ == module.__name__:
                atheris.instrument_func(value)


def main(name: str, *flags: str) -> None:
    target, corpus = TARGETS[name], Path("build/fuzz", name)
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)

    if target.package:
        instrument(target.package)

    def read(data: bytes) -> None:
        try:
            target.read(data)
        except olap.InternalError:
            raise
        except olap.Error:
            pass

    usual = ["-timeout=25", "-max_len=4096", f"-artifact_prefix={corpus}-"]
    atheris.Setup([sys.argv[0], str(corpus), *usual, *flags], read)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
