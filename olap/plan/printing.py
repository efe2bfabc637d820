"""Plans and expressions as text, for EXPLAIN and for tests.

Invariant: the text never shows a column's id, so one query always prints the same. Where
`format_plan` meets several columns of one name, it numbers the later ones: `a`, `a#2`.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, timedelta
from typing import Any, TypeAlias

from olap.plan.expressions import (
    TRUE,
    AggregateCall,
    And,
    Call,
    Case,
    Cast,
    Coalesce,
    Column,
    Expression,
    Literal,
    Or,
    substitute,
)
from olap.plan.nodes import (
    Aggregate,
    AsofJoin,
    DependentJoin,
    Filter,
    Join,
    JoinKind,
    Limit,
    LimitBy,
    PercentLimit,
    Plan,
    PositionalJoin,
    Project,
    Recursion,
    Sample,
    Scan,
    SharedScan,
    Sort,
    SortKey,
    TopN,
    UnionAll,
    Unnest,
    Values,
    Window,
    With,
)
from olap.plan.table import indexes_of
from olap.plan.traversal import children
from olap.plan.windows import Exclusion, Frame, FrameBound, WindowCall
from olap.types import Kind, Type

Namer: TypeAlias = Callable[[Column], str]

_INFIX = {name: name for name in ("=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/", "//", "%")}
_INFIX |= {
    "||": "||",
    "like": "LIKE",
    "is_distinct_from": "IS DISTINCT FROM",
    "is_not_distinct_from": "IS NOT DISTINCT FROM",
}
_POSTFIX = {"is_null": "IS NULL", "is_not_null": "IS NOT NULL"}
_TICKS_PER_SECOND = {
    Kind.TIMESTAMP_S: 1,
    Kind.TIMESTAMP_MS: 10**3,
    Kind.TIMESTAMP: 10**6,
    Kind.TIMESTAMPTZ: 10**6,
    Kind.TIMESTAMP_NS: 10**9,
}
_MAX_ITEMS = 10  # shown of an IN list


def _own_name(column: Column) -> str:
    return column.name


def format_plan(plan: Plan) -> str:
    """One line a node, with its children, or what a scan's indexes kept, indented below it."""
    names: dict[Column, str] = {}
    uses: Counter[str] = Counter()

    def name(column: Column) -> str:
        if column not in names:
            uses[column.name] += 1
            count = uses[column.name]
            names[column] = column.name if count == 1 else f"{column.name}#{count}"
        return names[column]

    return "\n".join(_lines(plan, 0, name))


def _lines(plan: Plan, depth: int, name: Namer) -> list[str]:
    # Children first, so that a table's own columns get the plain names.
    below = [line for child in children(plan) for line in _lines(child, depth + 1, name)]
    if isinstance(plan, Scan) and (indexes := indexes_of(plan.table)):
        below = ["  " * (depth + 1) + note for note in indexes.notes]
    return ["  " * depth + format_node(plan, name), *below]


def format_node(plan: Plan, name: Namer = _own_name) -> str:
    """The node without its children, on one line."""
    match plan:
        case Scan():
            where = f" where {_conditions(plan.filters, name)}" if plan.filters else ""
            return f"Scan {plan.table.name} [{', '.join(map(name, plan.columns))}]{where}"
        case Values():
            count = len(plan.rows)
            what = f"Values {count} row{'s' * (count > 1)}" if count else "Empty"
            return f"{what} [{', '.join(map(name, plan.columns))}]"
        case Filter():
            return f"Filter {_conditions(plan.conditions, name)}"
        case Project():
            return f"Project [{_definitions(plan.outputs, name)}]"
        case Aggregate():
            by = f" by {_definitions(plan.groups, name)}" if plan.groups else ""
            return f"Aggregate [{_definitions(plan.aggregates, name)}]{by}"
        case Join() | DependentJoin():
            return _join(plan, name)
        case Sort():
            return f"Sort by {_sort_keys(plan.keys, name)}"
        case TopN():
            return f"TopN {plan.count} by {_sort_keys(plan.keys, name)}"
        case Limit() | LimitBy():
            text = f"Limit {'all' if plan.count is None else plan.count}"
            text += f" offset {plan.offset}" if plan.offset else ""
            return text + (f" by {_list(plan.keys, name)}" if isinstance(plan, LimitBy) else "")
        case UnionAll():
            return f"UnionAll [{', '.join(map(name, plan.columns))}]"
        case With():
            return f"With {name(plan.key)}"
        case SharedScan():
            return f"SharedScan {name(plan.key)} [{', '.join(map(name, plan.columns))}]"
        case Recursion():
            by = f" by {_list(plan.using_key, name)}" if plan.using_key else ""
            by = by or " distinct" * plan.distinct
            return f"Recursion {name(plan.key)} [{', '.join(map(name, plan.columns))}]{by}"
        case AsofJoin():
            return f"AsofJoin {plan.kind} on {_conditions((*plan.conditions, plan.nearest), name)}"
        case PositionalJoin():
            return "PositionalJoin"
        case Window():
            calls = [f"{_window_call(call, name)} AS {name(c)}" for c, call in plan.calls.items()]
            text = f"Window [{', '.join(calls)}]"
            text += f" partition by {_list(plan.partition_by, name)}" if plan.partition_by else ""
            return text + (f" order by {_sort_keys(plan.order_by, name)}" if plan.order_by else "")
        case Unnest():
            counted = f" with ordinal {name(plan.ordinal)}" if plan.ordinal else ""
            return f"Unnest [{_definitions(plan.lists, name)}]{counted}"
        case Sample():
            size = f"{plan.percent:g}%" if plan.rows is None else f"{plan.rows} rows"
            return f"Sample {plan.method} {size}"
        case PercentLimit():
            return f"Limit {plan.percent:g}%" + (f" offset {plan.offset}" if plan.offset else "")


def _window_call(call: WindowCall, name: Namer) -> str:
    def bound(end: FrameBound) -> str:
        return end.edge if end.value is None else f"{_operand(end.value, name)} {end.edge}"

    text, frame = format_aggregate(call.function, name), call.frame
    text += " IGNORE NULLS" * call.ignores_nulls
    if frame != Frame():
        text += f" {frame.unit} {bound(frame.start)} TO {bound(frame.end)}"
    return text + f" EXCLUDE {frame.exclusion}" * (frame.exclusion is not Exclusion.NO_OTHERS)


def _join(join: Join | DependentJoin, name: Namer) -> str:
    crossed = join.kind is JoinKind.INNER and not join.conditions
    text = f"{type(join).__name__} {'cross' if crossed else join.kind}"
    if join.conditions:
        text += f" on {_conditions(join.conditions, name)}"
    if join.mark is not None:
        test = join.mark.test
        found = "exists" if test == TRUE else f"any({format_expression(test, name)})"
        text += f" [{found} AS {name(join.mark.column)}]"
    return text


def _definitions(definitions: Mapping[Column, Expression | AggregateCall], name: Namer) -> str:
    def define(column: Column, value: Expression | AggregateCall) -> str:
        if isinstance(value, AggregateCall):
            text = format_aggregate(value, name)
        else:
            text = format_expression(value, name)
        return text if text == name(column) else f"{text} AS {name(column)}"

    return ", ".join(define(column, value) for column, value in definitions.items())


def _conditions(conditions: tuple[Expression, ...], name: Namer) -> str:
    return format_expression(conditions[0] if len(conditions) == 1 else And(conditions), name)


def _sort_keys(keys: Iterable[SortKey], name: Namer) -> str:
    return ", ".join(
        format_expression(key.expression, name)
        + " DESC" * key.descending
        + " NULLS FIRST" * key.nulls_first
        for key in keys
    )


def format_aggregate(call: AggregateCall, name: Namer = _own_name) -> str:
    arguments = _list(call.arguments, name) or "*" * call.name.startswith("count")
    arguments += f" ORDER BY {_sort_keys(call.order_by, name)}" if call.order_by else ""
    text = f"{call.name}({'DISTINCT ' * call.distinct}{arguments})"
    if call.filter is not None:
        text += f" FILTER ({format_expression(call.filter, name)})"
    return text


def format_expression(expression: Expression, name: Namer = _own_name) -> str:
    match expression:
        case Column():
            return name(expression)
        case Literal():
            return _value(expression.value, expression.type)
        case Call():
            return _call(expression, name)
        case Cast(argument, type_, lenient):
            return f"{'TRY_' * lenient}CAST({format_expression(argument, name)} AS {type_})"
        case And() | Or():
            word = " AND " if isinstance(expression, And) else " OR "
            return word.join(
                _operand(part, name)
                if isinstance(part, And | Or)
                else format_expression(part, name)
                for part in expression.operands
            )
        case Case(branches, otherwise):
            whens = " ".join(
                f"WHEN {format_expression(when, name)} THEN {format_expression(then, name)}"
                for when, then in branches
            )
            return f"CASE {whens} ELSE {format_expression(otherwise, name)} END"
        case Coalesce():
            return f"coalesce({_list(expression.operands, name)})"


def _call(call: Call, name: Namer) -> str:
    arguments = call.arguments
    if call.name in _INFIX and len(arguments) == 2:
        left, right = (_operand(argument, name) for argument in arguments)
        return f"{left} {_INFIX[call.name]} {right}"
    if call.name in _POSTFIX:
        return f"{_operand(arguments[0], name)} {_POSTFIX[call.name]}"
    if call.name == "not":
        return f"NOT {_operand(arguments[0], name)}"
    if call.name == "in":
        hidden = len(arguments) - 1 - _MAX_ITEMS
        rest = f" and {hidden} more" if hidden > 0 else ""
        items = _list(arguments[1 : _MAX_ITEMS + 1], name)
        return f"{_operand(arguments[0], name)} IN ({items}{rest})"
    if (function := call.function) is not None:
        own = len(arguments) - len(function.captured)
        body = substitute(function.body, dict(zip(function.captured, arguments[own:], strict=True)))
        written = f"lambda {_list(function.parameters, name)}: {format_expression(body, name)}"
        return f"{call.name}({_list(arguments[:own], name)}, {written})"
    return f"{call.name}({_list(arguments, name)})"


def _operand(expression: Expression, name: Namer) -> str:
    text = format_expression(expression, name)
    is_operator = isinstance(expression, And | Or) or (
        isinstance(expression, Call) and not text.startswith(f"{expression.name}(")
    )
    return f"({text})" if is_operator else text


def _list(expressions: Iterable[Expression], name: Namer) -> str:
    return ", ".join(format_expression(expression, name) for expression in expressions)


def _value(value: Any, type_: Type) -> str:
    if value is None:
        return "NULL"
    match type_.kind:
        case Kind.BOOLEAN:
            return "true" if value else "false"
        case Kind.VARCHAR:
            return "'" + str(value).replace("'", "''").replace("\n", "\\n") + "'"
        case Kind.DECIMAL if type_.scale:
            whole, fraction = divmod(abs(value), 10**type_.scale)
            return f"{'-' * (value < 0)}{whole}.{fraction:0{type_.scale}}"
        case Kind.INTERVAL:
            parts = zip(value, ("months", "days", "microseconds"), strict=True)
            text = " ".join(f"{count} {unit}" for count, unit in parts if count)
            return f"INTERVAL '{text or '0 days'}'"
        case Kind.LIST | Kind.MAP:
            return f"[{', '.join(_value(item, type_.element) for item in value)}]"
        case Kind.STRUCT:
            fields = zip(type_.fields, value, strict=True)
            return "{" + ", ".join(f"{f.name}: {_value(item, f.type)}" for f, item in fields) + "}"
        case kind if kind in _TICKS_PER_SECOND or kind in (Kind.DATE, Kind.TIME):
            return f"{type_} '{_moment(value, kind)}'"
    return repr(value)


def _moment(ticks: int, kind: Kind) -> str:
    try:
        if kind is Kind.DATE:
            return str(date(1970, 1, 1) + timedelta(days=ticks))
        microseconds = ticks * 10**6 // _TICKS_PER_SECOND.get(kind, 10**6)
        moment = datetime(1970, 1, 1) + timedelta(microseconds=microseconds)
    except OverflowError:  # beyond Python's years 1 to 9999
        return f"epoch{ticks:+}"
    return str(moment.time() if kind is Kind.TIME else moment)
