"""The reference page of the functions, made from their declarations.

python -m olap.functions.reference > docs/functions.md
"""

import datetime
from collections.abc import Iterator, Mapping, Sequence

from olap.functions.aggregate_declarations import AGGREGATES
from olap.functions.registry import DECLARATIONS, Function, Parameter, spell
from olap.types import Kind, Type

_INTRODUCTION = """# Functions

<!-- Made by `python -m olap.functions.reference > docs/functions.md`. Edit the declarations. -->

Names ignore case. A NULL argument gives NULL unless the description says otherwise, and a result
that does not fit its type is an error. `INT` below is any integer type. Every example runs as a
test.
"""
_STATES = """Each aggregate also takes the suffixes `State`, `Merge` and `MergeState`, as in
`sumState(x)`: see [aggregate states](materialized-views.md#aggregate-states)."""
_HEADER = "| Function | Description | Example |\n|---|---|---|"


def page() -> str:
    return "\n".join(_lines()) + "\n"


def _lines() -> Iterator[str]:
    yield _INTRODUCTION.rstrip()
    functions = DECLARATIONS
    for topic in sorted({function.topic for function in functions}):
        yield f"\n## {topic}\n\n{_HEADER}"
        for function in sorted((f for f in functions if f.topic == topic), key=lambda f: f.name):
            yield _row(_forms(function), function.aliases, function.doc, function.examples)
    yield f"\n## Aggregates\n\nThe examples are over the rows x = 1, 2, 2, NULL, 5.\n\n{_HEADER}"
    for name, aggregate in sorted(AGGREGATES.items()):
        if name == aggregate.name.lower():
            form = f"{aggregate.name}(x)"
            yield _row([form], aggregate.aliases, aggregate.doc, aggregate.examples)
    yield f"\n{_STATES}"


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


def _row(
    forms: Sequence[str], aliases: Sequence[str], doc: str, examples: Mapping[str, object]
) -> str:
    if aliases:
        doc += f" Also named {', '.join(f'`{alias}`' for alias in aliases)}."
    cells = [
        "<br>".join(f"`{form}`" for form in forms).replace(Kind.TIMESTAMPTZ, "TIMESTAMPTZ"),
        doc,
        "<br>".join(f"`{sql}` gives `{_written(value)}`" for sql, value in examples.items()),
    ]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _written(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case str() | datetime.date() | datetime.timedelta():
            return f"'{value}'"
        case list():
            return f"[{', '.join(map(_written, value))}]"
    return str(value)


if __name__ == "__main__":
    print(page(), end="")
