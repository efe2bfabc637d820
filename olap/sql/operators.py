"""Parse expressions by precedence climbing: all that stands between and around their terms."""

from dataclasses import replace

from olap.sql import queries, terms
from olap.sql.cursor import Cursor
from olap.sql.lexer import TokenKind
from olap.sql.syntax import (
    AnyComparison,
    Between,
    Call,
    Cast,
    Constant,
    Expression,
    FieldAccess,
    InList,
    InValue,
    Logical,
    Named,
    Number,
    Operator,
    Query,
    Select,
    SelectItem,
    Slice,
    Span,
    Subquery,
    Subscript,
    TypeName,
)
from olap.sql.type_names import parse_type

# From the loosest to the tightest. Plain ints, since they are compared at every token.
OR, AND, NOT, IS, COMPARISON, MEMBERSHIP, OTHER, SUM, PRODUCT, POWER, ZONE, SIGN, POSTFIX = range(
    1, 14
)

_PRECEDENCE = {
    key: level
    for level, keys in {
        OR: "OR",
        AND: "AND",
        IS: "IS ISNULL NOTNULL",
        COMPARISON: "= == <> != < <= > >=",
        MEMBERSHIP: "NOT BETWEEN GLOBAL IN LIKE ILIKE GLOB SIMILAR",
        OTHER: "|| & | << >> && @> <@ ^@ <-> <=> ~ !~ ~* !~* ~~ !~~ ~~* !~~* ~~~ -> ->> !",
        SUM: "+ -",
        PRODUCT: "* / // %",
        POWER: "^ **",
        ZONE: "AT COLLATE",
        POSTFIX: ":: [ .",
    }.items()
    for key in keys.split()
}
_CLICKHOUSE_PRECEDENCE = {
    key: level for key, level in _PRECEDENCE.items() if key not in ("AT", "COLLATE", "GLOB", "->")
} | {"DIV": PRODUCT, "MOD": PRODUCT, "REGEXP": MEMBERSHIP, "<=>": COMPARISON}
_CLICKHOUSE_CALLS = {"||": "concat", "DIV": "intdiv"}
_PREFIXES = {"NOT": NOT, "-": SIGN, "+": SIGN, "~": SUM, "@": SUM}  # how far the operand reaches
_NEGATABLE = frozenset(["BETWEEN", "IN", "LIKE", "ILIKE", "GLOB", "SIMILAR", "NULL", "REGEXP"])
_SPELLINGS = {"==": "=", "!=": "<>", "<=>": "IS NOT DISTINCT FROM"}
_OPPOSITES = {"=": "<>", "<>": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_PATTERN_SYMBOLS = {"LIKE": "~~", "ILIKE": "~~*", "GLOB": "~~~"}
_JSON_PATHS = {"->": "json_extract", "->>": "json_extract_string"}


def parse_expression(cursor: Cursor, lowest: int = OR) -> Expression:
    """An expression whose outermost operators bind at least as tightly as `lowest`."""
    start, depth = cursor.token.start, cursor.depth
    cursor.descend()
    left = _prefixed(cursor) if cursor.token.key in _PREFIXES else terms.parse_term(cursor)
    if cursor.token.key in _PRECEDENCE or cursor.is_clickhouse:
        left = continue_expression(cursor, start, left, lowest)
    cursor.depth = depth
    return left


def parse_aliased(cursor: Cursor) -> Expression:
    """An expression, which in ClickHouse's dialect may give itself a name with AS."""
    start = cursor.token.start
    value = parse_expression(cursor)
    if not (cursor.is_clickhouse and cursor.accept("AS")):
        return value
    name = cursor.name()
    return Named(cursor.span_from(start), value, name)


def continue_expression(cursor: Cursor, start: int, left: Expression, lowest: int) -> Expression:
    depth = cursor.depth
    levels = _CLICKHOUSE_PRECEDENCE if cursor.is_clickhouse else _PRECEDENCE
    while (level := levels.get(cursor.token.key, 0)) >= lowest:
        if cursor.token.key in ("NOT", "%", "GLOBAL", "IN") and not _is_infix(cursor):
            break
        if level <= AND:
            left = _logical(cursor, start, left, level)
            continue
        cursor.descend()  # `1 + 1 + ...` needs no recursion here, but its tree grows as deep
        if level == COMPARISON:
            left = _comparison(cursor, start, left)
        elif level == MEMBERSHIP:
            left = _membership(cursor, start, left)
        elif level == IS:
            left = _is(cursor, start, left)
        elif level == POSTFIX:
            left = _postfix(cursor, start, left)
        else:
            left = _binary(cursor, start, left, level)
    if lowest == OR and cursor.is_clickhouse and cursor.token.kind is TokenKind.PARAMETER:
        left = _ternary(cursor, start, left)
    cursor.depth = depth
    return left


def _ternary(cursor: Cursor, start: int, condition: Expression) -> Expression:
    if cursor.token.text:  # `$1`, and not `?`
        return condition
    cursor.advance()
    chosen = parse_expression(cursor)
    cursor.expect(":")
    otherwise = parse_expression(cursor)
    return Call(cursor.span_from(start), "if", (condition, chosen, otherwise))


def _is_infix(cursor: Cursor) -> bool:
    """NOT is infix only as in `NOT IN`, and `%` is not in `LIMIT 10%`."""
    following = cursor.peek()
    if cursor.token.key == "NOT":
        return following.key in _NEGATABLE
    if cursor.token.key == "IN":  # `UPDATE a = 1 IN PARTITION 2`
        return following.key != "PARTITION" or queries.at_end_of_item(cursor.peek(2))
    if cursor.token.key == "GLOBAL":
        return cursor.peek(2 if following.key == "NOT" else 1).key == "IN"
    return following.kind is not TokenKind.END and following.key not in (")", ";", "OFFSET")


def _prefixed(cursor: Cursor) -> Expression:
    token = cursor.advance()
    operand = parse_expression(cursor, _PREFIXES[token.key])
    span = cursor.span_from(token.start)
    if token.key == "-" and isinstance(operand, Number):
        text = operand.text
        return Number(span, text[1:] if text[0] == "-" else "-" + text)
    return Operator(span, token.key, (operand,))


def _negated(expression: Expression) -> Expression:
    return Operator(expression.span, "NOT", (expression,))


def _logical(cursor: Cursor, start: int, first: Expression, level: int) -> Expression:
    word = cursor.token.key
    operands = [first]
    while cursor.accept(word):
        operands.append(parse_expression(cursor, level + 1))
    flat: list[Expression] = []
    for operand in operands:
        if isinstance(operand, Logical) and operand.word == word:
            flat += operand.operands
        else:
            flat.append(operand)
    return Logical(cursor.span_from(start), word, tuple(flat))


def _binary(cursor: Cursor, start: int, left: Expression, level: int) -> Expression:
    cursor.refuse({"COLLATE": "COLLATE"})
    symbol = cursor.advance().key
    if symbol == "!":
        return Call(cursor.span_from(start), "factorial", (left,))
    if symbol == "AT":
        cursor.expect("TIME")
        cursor.expect("ZONE")
    right = _right_operand(cursor, level)
    span = cursor.span_from(start)
    if name := (_CLICKHOUSE_CALLS if cursor.is_clickhouse else _JSON_PATHS).get(symbol):
        return Call(span, name, (left, right))
    match symbol:
        case "MOD":
            return Operator(span, "%", (left, right))
        case "AT":
            return Call(span, "timezone", (right, left))
        case "~" | "!~" | "~*" | "!~*":
            options = (Constant(span, "i"),) if symbol.endswith("*") else ()
            test = Call(span, "regexp_matches", (left, right, *options))
            return _negated(test) if symbol.startswith("!") else test
    return Operator(span, symbol, (left, right))


def _at_quantifier(cursor: Cursor) -> bool:
    """In ClickHouse, `any(x)` is an aggregate."""
    if cursor.token.key not in ("ANY", "SOME", "ALL"):
        return False
    return not cursor.is_clickhouse or cursor.peek(2).key in ("SELECT", "WITH")


def _right_operand(cursor: Cursor, level: int) -> Expression:
    if _at_quantifier(cursor) and cursor.peek().key == "(":
        raise cursor.unsupported(f"{cursor.token.key} after anything but a comparison")
    return parse_expression(cursor, level + 1)


def _comparison(cursor: Cursor, start: int, left: Expression) -> Expression:
    key = cursor.advance().key
    symbol = _SPELLINGS.get(key, key)
    if _at_quantifier(cursor) and symbol in _OPPOSITES:
        return _quantified(cursor, start, left, symbol)
    right = parse_expression(cursor, OTHER if cursor.is_clickhouse else COMPARISON + 1)
    if _PRECEDENCE.get(cursor.token.key) == COMPARISON and not cursor.is_clickhouse:
        raise cursor.error("syntax error: comparisons cannot be chained. Join them with AND")
    return Operator(cursor.span_from(start), symbol, (left, right))


def _quantified(cursor: Cursor, start: int, left: Expression, symbol: str) -> Expression:
    quantifier = cursor.advance().key
    if cursor.token.key != "(":
        raise cursor.unexpected('"("')
    right = terms.parse_term(cursor)
    span = cursor.span_from(start)
    if not isinstance(right, Subquery):
        elements = SelectItem(Call(right.span, "unnest", (right,)))
        right = Subquery(right.span, Query(right.span, Select(right.span, (elements,))))
    if quantifier == "ALL":
        return _negated(AnyComparison(span, left, _OPPOSITES[symbol], right.query))
    return AnyComparison(span, left, symbol, right.query)


def _is(cursor: Cursor, start: int, left: Expression) -> Expression:
    key = cursor.advance().key
    negated = key == "NOTNULL" or (key == "IS" and cursor.accept("NOT"))
    if key != "IS" or cursor.accept("NULL") or cursor.accept("UNKNOWN"):
        return Operator(cursor.span_from(start), "IS NOT NULL" if negated else "IS NULL", (left,))
    if cursor.token.key in ("TRUE", "FALSE"):
        value = cursor.advance().key == "TRUE"
        span = cursor.span_from(start)
        operands = (Cast(span, left, TypeName(span, "BOOLEAN")), Constant(span, value))
        return Operator(span, "IS DISTINCT FROM" if negated else "IS NOT DISTINCT FROM", operands)
    if not cursor.accept_phrase("DISTINCT", "FROM"):
        raise cursor.unexpected("NULL, TRUE, FALSE or DISTINCT FROM")
    right = parse_expression(cursor, IS + 1)
    symbol = "IS NOT DISTINCT FROM" if negated else "IS DISTINCT FROM"
    return Operator(cursor.span_from(start), symbol, (left, right))


def _membership(cursor: Cursor, start: int, left: Expression) -> Expression:
    if cursor.accept("GLOBAL"):
        is_negated = cursor.accept("NOT")
        test = _positive_membership(cursor, start, left)
        if isinstance(test, AnyComparison | InValue):
            test = replace(test, is_global=True)
        return _negated(test) if is_negated else test
    if not cursor.accept("NOT"):
        return _positive_membership(cursor, start, left)
    if cursor.accept("NULL"):
        return Operator(cursor.span_from(start), "IS NOT NULL", (left,))
    test = _positive_membership(cursor, start, left)
    if isinstance(test, Operator) and test.symbol in ("~~", "~~*"):
        return Operator(test.span, "!" + test.symbol, test.operands)
    return _negated(test)


def _positive_membership(cursor: Cursor, start: int, left: Expression) -> Expression:
    word = cursor.advance().key
    if word == "IN":
        return _in(cursor, start, left)
    if word == "BETWEEN":
        low = parse_expression(cursor, IS)
        cursor.expect("AND")
        high = parse_expression(cursor, OTHER)
        return Between(cursor.span_from(start), left, low, high)
    if word == "REGEXP":
        pattern = parse_expression(cursor, OTHER)
        return Call(cursor.span_from(start), "match", (left, pattern))
    if word == "SIMILAR":
        cursor.expect("TO")
        pattern = _right_operand(cursor, MEMBERSHIP)
        cursor.refuse({"ESCAPE": "SIMILAR TO with ESCAPE"})
        return Call(cursor.span_from(start), "regexp_full_match", (left, pattern))
    pattern = _right_operand(cursor, MEMBERSHIP)
    if word != "GLOB" and cursor.accept("ESCAPE"):
        escape = parse_expression(cursor, OTHER)
        return Call(cursor.span_from(start), f"{word.lower()}_escape", (left, pattern, escape))
    return Operator(cursor.span_from(start), _PATTERN_SYMBOLS[word], (left, pattern))


def _in(cursor: Cursor, start: int, left: Expression) -> Expression:
    if cursor.is_clickhouse:
        container = parse_expression(cursor, OTHER)
        return membership(cursor.span_from(start), left, container)
    if cursor.token.key != "(":
        container = parse_expression(cursor, OTHER)
        return Call(cursor.span_from(start), "contains", (container, left))
    items = terms.parse_parenthesized(cursor)
    span = cursor.span_from(start)
    if len(items) == 1 and isinstance(items[0], Subquery):
        return AnyComparison(span, left, "=", items[0].query)
    return InList(span, left, items)


def membership(span: Span, value: Expression, container: Expression) -> Expression:
    if isinstance(container, Subquery):
        return AnyComparison(span, value, "=", container.query)
    return InValue(span, value, container)


def _postfix(cursor: Cursor, start: int, value: Expression) -> Expression:
    key = cursor.advance().key
    if key == "::":
        type_ = parse_type(cursor)
        if cursor.is_clickhouse and isinstance(value, Number) and "DEC" in type_.name.upper():
            value = Constant(value.span, value.text)  # as a Float64 it would lose digits
        return Cast(cursor.span_from(start), value, type_)
    if key == "[":
        return _subscript(cursor, start, value)
    cursor.refuse({"*": "a star after an expression"})
    if cursor.token.kind is TokenKind.NUMBER:
        place = terms.parse_term(cursor)
        return Call(cursor.span_from(start), "tupleelement", (value, place))
    name = cursor.label()
    if cursor.token.key == "(":
        call = terms.parse_call(cursor, start, name.lower(), ())
        return replace(call, arguments=(value, *call.arguments))
    return FieldAccess(cursor.span_from(start), value, name)


def _subscript(cursor: Cursor, start: int, value: Expression) -> Expression:
    first = None if cursor.token.key == ":" else parse_expression(cursor)
    if first is not None and cursor.accept("]"):
        return Subscript(cursor.span_from(start), value, first)
    if not cursor.accept(":"):
        raise cursor.unexpected('"]"')
    if (cursor.token.key, cursor.peek().key) == ("-", ":"):  # an open end, before a step
        cursor.advance()
    last = None if cursor.token.key in ("]", ":") else parse_expression(cursor)
    step = parse_expression(cursor) if cursor.accept(":") and cursor.token.key != "]" else None
    cursor.expect("]")
    return Slice(cursor.span_from(start), value, first, last, step)
