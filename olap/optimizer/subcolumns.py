"""Read of a stored column only the parts that the query looks at."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from olap.plan.expressions import (
    AggregateCall,
    Call,
    Column,
    Expression,
    Literal,
    map_operands,
    operands,
)
from olap.plan.nodes import (
    Aggregate,
    Filter,
    Join,
    Limit,
    LimitBy,
    Plan,
    Project,
    Scan,
    Sort,
    TopN,
    Unnest,
    Window,
)
from olap.plan.table import Aspect, Subcolumn, SubcolumnTable
from olap.plan.traversal import (
    children,
    expressions_of,
    map_expressions,
    rewrite_upwards,
    walk_plan,
)
from olap.types import Kind, Type

# These name their inputs only in expressions. Any other node takes its children's columns whole.
_TRANSPARENT = (Project, Filter, Aggregate, Join, Sort, TopN, Limit, LimitBy, Window, Unnest)
_NULL_TESTS = ("is_null", "is_not_null")
_MOST_SUBCOLUMNS = 8  # of one column: a scan from disk decompresses its blocks once for each


class _Read(NamedTuple):
    column: Column
    path: tuple[int, ...] = ()
    aspect: Aspect = Aspect.VALUE


def read_subcolumns(plan: Plan) -> Plan:
    """length(xs), n IS NULL, count(n), t.a  ->  xs.size, n.present IS NULL, count(n.present), t.a

    The scan then gives those subcolumns in place of the columns, if nothing needs them whole. A
    subcolumn is NULL wherever its column is, so that holds for the NULLs of an outer join too.
    """
    nodes = list(walk_plan(plan))
    # By its attribute, since a test for the protocol would cost a small query more than all this.
    scans = [n for n in nodes if type(n) is Scan and hasattr(n.table, "with_subcolumns")]
    found = _reads_of(nodes) if scans else []
    if not any(read.path or read.aspect is not Aspect.VALUE for read in found):
        return plan
    reads: defaultdict[Column, dict[_Read, None]] = defaultdict(dict)
    for read in found:
        reads[read.column][read] = None
    divided = {
        column: {
            read: Column(*_subcolumn(read, scan).field(scan.table.fields)) for read in reads[column]
        }
        for scan in scans
        if isinstance(scan.table, SubcolumnTable)
        for column, position in scan.positions.items()
        if 0 < len(reads[column]) <= _MOST_SUBCOLUMNS
        and _Read(column) not in reads[column]
        and scan.table.has_subcolumns(position)
    }
    return rewrite_upwards(plan, _Division(divided).rewrite) if divided else plan


def _subcolumn(read: _Read, scan: Scan) -> Subcolumn:
    return Subcolumn(scan.positions[read.column], read.path, read.aspect)


def _reads_of(nodes: list[Plan]) -> list[_Read]:
    """In order of appearance. The first node is the root."""
    found = [_Read(column) for column in nodes[0].columns]
    for node in nodes:
        if not isinstance(node, _TRANSPARENT):
            found += [_Read(column) for child in children(node) for column in child.columns]
        if isinstance(node, Project):
            pending = [each for column, each in node.outputs.items() if each != column]
        elif isinstance(node, Aggregate):
            counted = {c: read for c, call in node.aggregates.items() if (read := _counted(call))}
            found += counted.values()
            calls = {
                c: replace(call, arguments=()) if c in counted else call
                for c, call in node.aggregates.items()
            }
            pending = list(expressions_of(replace(node, aggregates=calls) if counted else node))
        else:
            pending = list(expressions_of(node))
        pending.reverse()
        while pending:
            expression = pending.pop()
            if read := _read_by(expression):
                found.append(read)
            else:
                pending += operands(expression)[::-1]
    return found


def _read_by(expression: Expression) -> _Read | None:
    """The column or subcolumn that is all that the expression looks at."""
    if type(expression) is Call:
        if expression.name in _NULL_TESTS:
            return _with_aspect(expression.arguments[0], Aspect.PRESENCE)
        if expression.name == "length" and expression.arguments[0].type.kind is Kind.LIST:
            match expression.arguments:
                case (Call("map_keys", (items,)),) | (items,):
                    return _with_aspect(items, Aspect.SIZE)
    return _value_read_by(expression)


def _counted(call: AggregateCall) -> _Read | None:
    if call.name == "count" and len(call.arguments) == 1 and not call.distinct:
        return _with_aspect(call.arguments[0], Aspect.PRESENCE)
    return None


def _with_aspect(value: Expression, aspect: Aspect) -> _Read | None:
    read = _value_read_by(value)
    return read and read._replace(aspect=aspect)


def _value_read_by(expression: Expression) -> _Read | None:
    match expression:
        case Column():
            return _Read(expression)
        case Call("struct_extract" | "struct_extract_at", (struct, Literal(int() | str() as key))):
            if struct.type.kind is Kind.STRUCT and (read := _value_read_by(struct)):
                return read._replace(path=(*read.path, _position_of(key, struct.type)))
    return None


def _position_of(key: int | str, struct: Type) -> int:
    names = [field.name.lower() for field in struct.fields]
    return key - 1 if isinstance(key, int) else names.index(key.lower())


class _Division:
    """Puts their subcolumns in the place of some columns, wherever those appear."""

    def __init__(self, divided: dict[Column, dict[_Read, Column]]) -> None:
        self._divided = divided
        self._columns = {read: new for each in divided.values() for read, new in each.items()}

    def rewrite(self, node: Plan) -> Plan:
        if isinstance(node, Aggregate):
            calls = {column: self._call(call) for column, call in node.aggregates.items()}
            node = replace(node, aggregates=calls)
        node = map_expressions(node, self._expression)
        if isinstance(node, Project):
            outputs = {
                new: new if column in self._divided else expression
                for column, expression in node.outputs.items()
                for new in self._in_place_of(column)
            }
            return Project(node.child, outputs)
        return self._scan(node) if isinstance(node, Scan) else node

    def _in_place_of(self, column: Column) -> list[Column]:
        return list(self._divided[column].values()) if column in self._divided else [column]

    def _scan(self, scan: Scan) -> Scan:
        reads = [read for column in scan.positions for read in self._divided.get(column, ())]
        if not reads or not isinstance(scan.table, SubcolumnTable):
            return scan
        positions = {c: at for c, at in scan.positions.items() if c not in self._divided}
        positions |= {self._columns[r]: at for at, r in enumerate(reads, len(scan.table.fields))}
        table = scan.table.with_subcolumns([_subcolumn(read, scan) for read in reads])
        columns = tuple([new for column in scan.columns for new in self._in_place_of(column)])
        return Scan(table, columns, positions, scan.filters)

    def _call(self, call: AggregateCall) -> AggregateCall:
        read = _counted(call)
        return replace(call, arguments=(self._columns[read],)) if read in self._columns else call

    def _expression(self, expression: Expression) -> Expression:
        read = _read_by(expression)
        if read not in self._columns:
            return map_operands(expression, self._expression)
        if read.aspect is Aspect.PRESENCE:
            return map_operands(expression, lambda _: self._columns[read])
        return self._columns[read]
