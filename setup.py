"""Compile each `.pyx` under `olap/_kernels` to an extension module of its own.

OLAP_BUILD=debug adds bounds checks, assertions and AddressSanitizer.
OLAP_BUILD=fuzz adds to that the counters that guide libFuzzer, and needs clang.
OLAP_BUILD=report has the compiler list the loops that it vectorised.
"""

import os
import re
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

FLAVOUR = os.environ.get("OLAP_BUILD", "release")
DEBUG = FLAVOUR in ("debug", "fuzz")
JOBS = os.cpu_count() or 1

# Rows are read through pointers of several types. Fused multiply-adds would make results depend
# on the CPU.
COMMON = ["-std=c++17", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno"]
CHECKED = ["-O1", "-UNDEBUG", "-DOLAP_DEBUG", "-fsanitize=address"]
COMPILE = {
    "release": ["-O3", "-g0"],
    "report": ["-O3", "-g0", "-fopt-info-vec-optimized"],
    "debug": [*CHECKED, "-g"],
    "fuzz": [*CHECKED, "-g1", "-fsanitize=fuzzer-no-link"],
}[FLAVOUR]
INCLUDED = re.compile(r'(?:#include|extern from) "(\w+\.h)"')


def headers(source: Path) -> set[str]:
    """The headers that a file includes, however indirectly, so that an edit rebuilds no more."""
    direct = [Path("include", name) for name in INCLUDED.findall(source.read_text("utf-8"))]
    ours = [header for header in direct if header.exists()]
    return {str(header) for header in ours}.union(*map(headers, ours))


extensions = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        language="c++",
        include_dirs=["include"],
        depends=sorted(headers(source)),
        extra_compile_args=COMMON + COMPILE,
        extra_link_args=["-fsanitize=address"] if FLAVOUR == "debug" else [],
    )
    for source in sorted(Path("olap/_kernels").rglob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir=f"build/{FLAVOUR}/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": DEBUG,
            "initializedcheck": DEBUG,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"build": {"build_base": f"build/{FLAVOUR}"}, "build_ext": {"parallel": JOBS}},
)
