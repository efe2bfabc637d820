"""The sites of one query: when each asks for code, and what EXPLAIN ANALYZE says of it.

Planning only marks a site. Its shape is worked out by the worker that finds it has had many rows,
and again whenever those have doubled, until it has code that takes its inputs.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from olap._kernels.compiled.sites import Site
from olap.jit import cache
from olap.jit.shapes import Inputs, Shape
from olap.late import on_first_use
from olap.settings import JitMode, Settings
from olap.threads import run_in_background

with on_first_use():
    from logging import getLogger

# By the names under which they can be switched off.
USES = EXPRESSIONS, AGGREGATES, COMPARATORS = (
    "compile_expressions",
    "compile_aggregates",
    "compile_comparators",
)
# The seconds that code would have saved before a site first looks for any, which is not free.
_FIRST_REVIEW = 0.001
# Bytes. LLVM takes 70 MB that the limit cannot count, which would be much beside a lower one.
_LEAST_MEMORY_LIMIT = 512 << 20

# Gives the shape for such inputs, and the parameters for its function.
Shaper: TypeAlias = Callable[[Inputs], tuple[Shape, bytes]]


class Jit:
    """`work_ahead` guesses how many rows the running pipeline has to go for each so far."""

    def __init__(self, settings: Settings, work_ahead: Callable[[], float]) -> None:
        self._settings, self._work_ahead = settings, work_ahead
        self._sites: list[tuple[Site, Callable[[], str]]] = []

    def wants(self, use: str, saving: float) -> bool:
        """`saving` is the nanoseconds a row that code is expected to save."""
        settings = self._settings
        if settings.jit is JitMode.AUTO:
            is_wanted = saving > 0 and settings.memory_limit >= _LEAST_MEMORY_LIMIT
        else:
            is_wanted = settings.jit is JitMode.ALWAYS
        return is_wanted and use not in settings.disabled_optimizers and cache.is_installed()

    def site(self, width: int, saving: float, shaper: Shaper, label: Callable[[], str]) -> Site:
        """A compile may outlast the query, so neither callable may hold any of its memory."""
        if self._settings.jit is JitMode.ALWAYS:
            site = Site(width, partial(_compile_for, shaper), 0)
        else:
            review = _Review(shaper, saving * 1e-9, self._work_ahead)
            site = Site(width, review, int(_FIRST_REVIEW / review.saving))
        self._sites.append((site, label))
        return site

    def describe(self) -> list[str]:
        """A line for each site at which code has run."""
        lines = []
        for site, label in self._sites:
            if site.compiled_rows or site.declined_rows:
                declined = f", {site.declined_rows:,} declined" if site.declined_rows else ""
                lines.append(f"  {label()}  ({site.compiled_rows:,} rows{declined})")
        return ["Compiled", *lines] if lines else []


class _Review:
    """`saving` is in seconds a row."""

    def __init__(self, shaper: Shaper, saving: float, work_ahead: Callable[[], float]) -> None:
        self.shaper, self.saving, self.work_ahead = shaper, saving, work_ahead
        self.counted_rows = 0

    def __call__(self, site: Site, inputs: Inputs) -> None:
        rows = site.waiting_rows
        site.next_review = 2 * rows
        missed, self.counted_rows = (rows - self.counted_rows) * self.saving, rows
        shape, parameters = self.shaper(inputs)
        if (code := cache.find(shape)) is not None:
            _install(site, code, shape, parameters)
        elif cache.is_worth_compiling(shape, missed, rows * self.work_ahead() * self.saving):
            run_in_background(partial(_try_to_compile_for, self.shaper, site, inputs))


def _install(site: Site, code: cache.Code, shape: Shape, parameters: bytes) -> None:
    site.install(code, code.address, bytes([nullable for _, nullable in shape.inputs]), parameters)


def _compile_for(shaper: Shaper, site: Site, inputs: Inputs) -> None:
    shape, parameters = shaper(inputs)
    if (code := cache.find(shape) or cache.compiled(shape)) is not None:
        _install(site, code, shape, parameters)


def _try_to_compile_for(shaper: Shaper, site: Site, inputs: Inputs) -> None:
    try:
        _compile_for(shaper, site, inputs)
    except Exception:
        getLogger("olap.jit").exception("compiling failed, so no more is compiled")
        cache.close()
