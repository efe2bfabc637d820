"""The reference page of the functions, made from their declarations.

python -m olap.functions.reference > docs/functions.md
"""

import datetime
import re
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from olap.functions.aggregate_declarations.declaring import AGGREGATES, AggregateFunction
from olap.functions.aggregates.reductions import RECIPES, Recipe
from olap.functions.registry import CLICKHOUSE_PREFIX, Function, Parameter, declarations, spell
from olap.functions.windows import EXAMPLE_ROWS, WINDOW_FUNCTIONS, WindowFunction
from olap.types import Kind, Type

_Declared: TypeAlias = Function | AggregateFunction | Recipe | WindowFunction

_INTRODUCTION = """# Functions

<!-- Made by `python -m olap.functions.reference > docs/functions.md`. Edit the declarations. -->

Names ignore case. A NULL argument gives NULL unless the description says otherwise, and a result
that does not fit its type is an error. `INT` below is any integer type. Every example runs as a
test. A function is known in both [dialects](clickhouse.md), unless its description names one.
Those that ask the connection, such as `nextval`, `current_setting` and `currentDatabase`, are with
[the statements](statements.md).
"""
_ONLY_CLICKHOUSE = "In the clickhouse dialect:"
_COMBINATORS = """Each aggregate also takes [combinators](aggregates.md#combinators), as in
`sumIf(x, c)` and `sumState(x)`."""
_RECIPES = """The examples are in the clickhouse dialect. A name that is also listed above has this
meaning only there, or with parameters."""
_HEADER = "| Function | Description | Example |\n|---|---|---|"


def page() -> str:
    sections = "\n".join(_lines())
    titles = re.findall("^## (.*)", sections, re.MULTILINE)
    links = [
        f"[{title}](#{re.sub('[^a-z ]', '', title.lower()).replace(' ', '-')})" for title in titles
    ]
    return f"{_INTRODUCTION}\n{' · '.join(links)}\n{sections}\n"


def function_names() -> set[str]:
    """Those on the page, as they are spelt there."""
    declared: list[_Declared] = [*declarations(), *AGGREGATES.values(), *RECIPES.values()]
    declared += WINDOW_FUNCTIONS.values()
    names = [name for each in declared if each.doc for name in (each.name, *each.aliases)]
    return set(filter(str.isidentifier, [name.removeprefix(CLICKHOUSE_PREFIX) for name in names]))


def _lines() -> Iterator[str]:
    functions = declarations()
    for topic in sorted({function.topic for function in functions}):
        yield f"\n## {topic}\n\n{_HEADER}"
        for function in sorted((f for f in functions if f.topic == topic), key=lambda f: f.name):
            yield _row(_forms(function), function)
    yield f"\n## Aggregates\n\nThe examples are over the rows x = 1, 2, 2, NULL, 5.\n\n{_HEADER}"
    for name, aggregate in sorted(AGGREGATES.items()):
        if name == aggregate.name.lower():
            yield _row(aggregate.usages, aggregate)
    yield f"\n{_COMBINATORS}"
    yield f"\n## Aggregates of ClickHouse\n\n{_RECIPES}\n\n{_HEADER}"
    for name, recipe in sorted(RECIPES.items()):
        if name == recipe.name.lower() and recipe.doc:
            yield _row(recipe.usages, recipe)
    yield f"\n## Window functions\n\nThe examples are over `{EXAMPLE_ROWS}`.\n\n{_HEADER}"
    for name, window in sorted(WINDOW_FUNCTIONS.items()):
        if name == window.name.lower():
            yield _row([spell(window.name, window.parameters)], window)


def _forms(function: Function) -> list[str]:
    """The overloads, with those that differ only in their integer type written once."""

    def generalised(parameters: Sequence[Parameter]) -> str:
        integer = next((p for p in parameters[:1] if isinstance(p, Type) and p.is_integer), None)
        return spell(function.name, ["INT" if each == integer else each for each in parameters])

    general = [generalised(overload.parameters) for overload in function.overloads]
    forms = [
        form if general.count(form) > 1 else spell(function.name, overload.parameters)
        for form, overload in zip(general, function.overloads, strict=True)
    ]
    return list(dict.fromkeys(forms))


def _row(forms: Sequence[str], function: _Declared) -> str:
    doc, examples = function.doc, function.examples
    if function.name.startswith(CLICKHOUSE_PREFIX):
        doc = f"{_ONLY_CLICKHOUSE} {doc[0].lower()}{doc[1:]}"
    if aliases := function.aliases:
        doc += f" Also named {', '.join(f'`{alias}`' for alias in aliases)}."
    cells = [
        "<br>".join(f"`{form}`" for form in forms).replace(Kind.TIMESTAMPTZ, "TIMESTAMPTZ"),
        doc,
        "<br>".join(f"`{sql}` gives `{_written(value)}`" for sql, value in examples.items()),
    ]
    return (
        "| "
        + " | ".join(cell.replace("|", "\\|") for cell in cells).replace(CLICKHOUSE_PREFIX, "")
        + " |"
    )


def _written(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case str() | datetime.date() | datetime.timedelta():
            return "'" + "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value)) + "'"
        case list():
            return f"[{', '.join(map(_written, value))}]"
    return str(value)


if __name__ == "__main__":
    print(page(), end="")
