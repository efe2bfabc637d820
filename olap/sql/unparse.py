"""Syntax as DuckDB prints it, which is the name of a result column without an alias."""

from collections.abc import Iterable

from olap.keywords import quoted
from olap.sql import syntax

_PREFIX_SYMBOLS = frozenset("-+~@")
_FRACTIONAL_UNITS = frozenset(["seconds", "milliseconds"])
_WIDE_UNITS = frozenset(["hours", "minutes", "microseconds"])
_TIMESTAMP_BY_DIGITS = ("TIMESTAMP_S", *["TIMESTAMP_MS"] * 3, *["TIMESTAMP"] * 3)


def column_name(node: syntax.Expression) -> str:
    if isinstance(node, syntax.Resolved | syntax.Named):
        return node.name
    return node.parts[-1] if isinstance(node, syntax.Name) else unparse(node)


def unparse(node: syntax.Expression) -> str:
    match node:
        case syntax.Name():
            return _dotted(node.parts)
        case syntax.Number():
            return node.text
        case syntax.Constant():
            return _constant(node.value)
        case syntax.Call():
            return _call(node)
        case syntax.Operator():
            return _operator(node)
        case syntax.Logical():
            return "(" + f" {node.word} ".join([unparse(each) for each in node.operands]) + ")"
        case syntax.Cast():
            return f"{'TRY_' * node.lenient}CAST({unparse(node.value)} AS {_type(node.type)})"
        case syntax.Between():
            return f"({unparse(node.value)} BETWEEN {unparse(node.low)} AND {unparse(node.high)})"
        case syntax.InList():
            return f"({unparse(node.value)} IN ({_list(node.items)}))"
        case syntax.Case():
            return _case(node)
        case syntax.Interval():
            return _interval(node)
        case syntax.Parameter():
            return f"${node.key}"
        case syntax.Position():
            return f"#{node.number}"
        case syntax.Star():
            return _star(node)
        case syntax.NamedArgument():
            return f"{quoted(node.name)} := {unparse(node.value)}"
        case syntax.Subscript():
            return f"{unparse(node.value)}[{unparse(node.index)}]"
        case syntax.Slice():
            ends = ["" if end is None else unparse(end) for end in (node.first, node.last)]
            if node.step is not None:
                ends = [ends[0], ends[1] or "-", unparse(node.step)]
            return f"{unparse(node.value)}[{':'.join(ends)}]"
        case syntax.Resolved():
            return quoted(node.name)
        case syntax.Named():
            return quoted(node.name)
        case syntax.Blank():
            return "?"
        case syntax.InDialect():
            return unparse(node.value)
        case syntax.InValue():
            return f"({unparse(node.value)} IN {unparse(node.container)})"
        case syntax.Lambda():
            return f"(lambda {', '.join(map(quoted, node.parameters))}: {unparse(node.body)})"
        case syntax.Columns():
            return f"COLUMNS({unparse(node.selector or node.star)})"
        case syntax.Unpack():
            return f"UNPACK({unparse(node.value)})"
        case syntax.ListSubquery():
            return f"ARRAY({_query(node.query)})"
        case syntax.FieldAccess():
            return f"({unparse(node.value)}).{quoted(node.name)}"
        case syntax.Subquery():
            return f"({_query(node.query)})"
        case syntax.Exists():
            return f"EXISTS({_query(node.query)})"
        case syntax.AnyComparison():
            return f"({unparse(node.value)} {_symbol(node.symbol)} ANY({_query(node.query)}))"


def _dotted(parts: Iterable[str]) -> str:
    return ".".join(map(quoted, parts))


def _names(names: tuple[str, ...]) -> str:
    return f"({', '.join(map(quoted, names))})" if names else ""


def _list(nodes: Iterable[syntax.Expression]) -> str:
    return ", ".join([unparse(node) for node in nodes])


def _symbol(symbol: str) -> str:
    return "!=" if symbol == "<>" else symbol


def _constant(value: str | bytes | bool | None) -> str:
    match value:
        case str():
            return "'" + value.replace("'", "''") + "'"
        case bytes():
            return f"X'{value.hex().upper()}'"
        case bool():
            return "true" if value else "false"
    return "NULL"


def _operator(node: syntax.Operator) -> str:
    symbol = node.symbol
    if symbol == "ARRAY":
        return f"(ARRAY[{_list(node.operands)}])"
    first = unparse(node.operands[0])
    if len(node.operands) == 2:
        return f"({first} {_symbol(symbol)} {unparse(node.operands[1])})"
    if symbol in _PREFIX_SYMBOLS:
        return f"({symbol}({first}))"
    return f"(NOT {first})" if symbol == "NOT" else f"({first} {symbol})"


def _call(node: syntax.Call) -> str:
    if node.name in ("coalesce", "ifnull"):
        name = "COALESCE"
    elif node.name in ("grouping", "grouping_id", "try"):
        name = node.name.removesuffix("_id").upper()
    elif node.name == "count" and not node.arguments and node.over is None:
        name = "count_star"
    else:
        name = _dotted([*node.qualifier, node.name])
    details = _order_by(node.order_by) + " IGNORE NULLS" * bool(node.ignores_nulls)
    if node.parameters is not None:
        name += f"({_list(node.parameters)})"
    text = f"{name}({'DISTINCT ' * node.distinct}{_list(node.arguments)}{details})"
    if node.filter is not None:
        text += f" FILTER (WHERE {unparse(node.filter)})"
    return text if node.over is None else f"{text} OVER {_window(node.over)}"


def _window(node: syntax.Window) -> str:
    def bound(end: syntax.FrameBound) -> str:
        return end.edge if end.distance is None else f"{unparse(end.distance)} {end.edge}"

    text = quoted(node.base) if node.base else ""
    if node.is_bare_name:
        return text
    text += f" PARTITION BY {_list(node.partition_by)}" if node.partition_by else ""
    text += _order_by(node.order_by)
    if frame := node.frame:
        text += f" {frame.unit} BETWEEN {bound(frame.start)} AND {bound(frame.end)}"
        text += "" if frame.exclusion == "NO OTHERS" else f" EXCLUDE {frame.exclusion}"
    return f"({text.strip()})"


def _case(node: syntax.Case) -> str:
    text = "CASE "
    subject = None if node.subject is None else unparse(node.subject)
    for when, then in node.branches:
        condition = unparse(when) if subject is None else f"({subject} = {unparse(when)})"
        text += f" WHEN ({condition}) THEN ({unparse(then)})"
    return f"{text} ELSE {'NULL' if node.otherwise is None else unparse(node.otherwise)} END"


def _interval(node: syntax.Interval) -> str:
    amount = f"CAST({unparse(node.amount)} AS DOUBLE)"
    if node.unit not in _FRACTIONAL_UNITS:
        amount = f"CAST(trunc({amount}) AS {'BIGINT' if node.unit in _WIDE_UNITS else 'INTEGER'})"
    return f"to_{node.unit}({amount})"


def _type(node: syntax.TypeName) -> str:
    if node.members and node.name == "LIST":
        return f"{_type(node.members[0][1])}[{''.join(map(str, node.modifiers))}]"
    if node.name == "TIMESTAMP" and node.modifiers:
        digits = node.modifiers[0]
        return _TIMESTAMP_BY_DIGITS[digits] if digits <= 6 else "TIMESTAMP_NS"
    details = [*map(str, node.modifiers), *map(_constant, node.labels)]
    details += [f"{quoted(name)} {_type(t)}" if name else _type(t) for name, t in node.members]
    name = ".".join([*node.qualifier, node.name])
    return f"{name}({', '.join(details)})" if details else name


def _star(node: syntax.Star) -> str:
    changes = {
        "EXCLUDE": [unparse(name) for name in node.exclude],
        "REPLACE": [f"{unparse(value)} AS {unparse(name)}" for name, value in node.replace],
        "RENAME": [f"{unparse(old)} AS {quoted(new)}" for old, new in node.rename],
    }
    text = f"{_dotted(node.qualifier)}.*" if node.qualifier else "*"
    return text + "".join(f" {word} ({', '.join(each)})" for word, each in changes.items() if each)


def _query(node: syntax.Query) -> str:
    tables = [
        f"{quoted(table.name)}{_names(table.column_names)} AS ({_query(table.query)})"
        for table in node.common_tables
    ]
    text = f"WITH {', '.join(tables)} " if tables else ""
    match node.body:
        case syntax.Select() as select:
            text += _select(select)
        case syntax.Values(rows=rows):
            values = ", ".join([f"({_list(row)})" for row in rows])
            text += f"SELECT * FROM (VALUES {values}) AS valueslist"
        case syntax.SetOperation() as operation:
            word = f" {operation.word}{' ALL' * operation.all}{' BY NAME' * operation.by_name} "
            text += word.join([f"({_query(operand)})" for operand in operation.operands])
        case syntax.Query() as inner:
            text += f"({_query(inner)})"
    text += _order_by(node.order_by) + _clause("LIMIT", node.limit) + " %" * node.limit_is_percent
    return text + _clause("OFFSET", node.offset)


def _order_by(orderings: tuple[syntax.Ordering, ...]) -> str:
    return f" ORDER BY {', '.join(map(_ordering, orderings))}" if orderings else ""


def _clause(word: str, node: syntax.Expression | None) -> str:
    return "" if node is None else f" {word} {unparse(node)}"


def _ordering(ordering: syntax.Ordering) -> str:
    nulls = {None: "", True: " NULLS FIRST", False: " NULLS LAST"}[ordering.nulls_first]
    direction = {None: "", True: " DESC", False: " ASC"}[ordering.descending]
    return unparse(ordering.expression) + direction + nulls


def _select(node: syntax.Select) -> str:
    text = "SELECT " + "DISTINCT " * node.distinct
    if node.distinct_on:
        text += f"DISTINCT ON ({_list(node.distinct_on)}) "
    items = [
        unparse(item.expression) + ("" if item.alias is None else f" AS {quoted(item.alias)}")
        for item in node.items
    ]
    text += ", ".join(items)
    if node.source is not None:
        text += f" FROM {_source(node.source)}"
    text += _clause("WHERE", node.where)
    if node.group_by and node.grouping_sets:
        sets = [f"({_list([node.group_by[p] for p in each])})" for each in node.grouping_sets]
        text += f" GROUP BY GROUPING SETS ({', '.join(sets)})"
    elif node.group_by is not None or node.group_by_all:
        text += f" GROUP BY {'ALL' if node.group_by_all else _list(node.group_by or ()) or '()'}"
    return text + _clause("HAVING", node.having) + _clause("QUALIFY", node.qualify)


def _source(node: syntax.Source) -> str:
    match node:
        case syntax.NamedTable():
            return _dotted(node.parts) + " FINAL" * node.final
        case syntax.TableFunction():
            return f"{quoted(node.name)}({_list(node.arguments)})"
        case syntax.DerivedTable():
            return f"({_query(node.query)})"
        case syntax.Aliased():
            return f"{_source(node.source)} AS {quoted(node.name)}{_names(node.column_names)}"
        case syntax.Sampled() | syntax.ArrayJoin() | syntax.Pivot() | syntax.Unpivot():
            return f"{_source(node.source)} {type(node).__name__.upper()}"
        case syntax.Embedded():
            return type(node.command).__name__.upper()
    left, right = _source(node.left), _source(node.right)
    if node.natural:
        return f"({left} NATURAL {node.type} JOIN {right})"
    if node.using:
        return f"({left} {node.type} JOIN {right} USING ({_list(node.using)}))"
    if node.condition is None:
        return f"{left} , {right}"
    return f"({left} {node.type} JOIN {right} ON ({unparse(node.condition)}))"
