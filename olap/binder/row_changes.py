"""Bind UPDATE, DELETE, MERGE and the update of an upsert: what is to happen to which rows.

Invariant: the plan only reads. A value is computed only for the rows that are to get it, so one
that would fail for another row does not.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from olap import functions, types
from olap.binder import expressions, joins, select_list, sources, subqueries
from olap.binder.catalog import Environment
from olap.binder.common_tables import declare, place_definitions
from olap.binder.destination import Destination
from olap.binder.namespace import BoundSource, Entry, Namespace, of_table
from olap.binder.scope import Clause, Context, Scope
from olap.binder.unlisted_columns import with_unlisted
from olap.errors import ProgrammingError
from olap.plan.expressions import TRUE, And, Case, Column, Expression, Literal, conjuncts
from olap.plan.nodes import Filter, Join, JoinKind, LimitBy, Plan, Project
from olap.plan.table import Table
from olap.plan.traversal import passing_through
from olap.sql import syntax
from olap.sql.syntax_tables import Assignment, Delete, Matching, Merge, Update, Verb, When, Write
from olap.sql.walking import nodes_in
from olap.storage.schema import Role
from olap.storage.table import MergeTreeTable

VERB_CODES = {verb: Literal(code, types.TINYINT) for code, verb in enumerate(Verb)}
_NO_MESSAGE = Literal(None, types.VARCHAR)


class Effects(NamedTuple):
    """Each row of the plan is to be inserted, updated or deleted, or is an error."""

    plan: Plan
    verbs: frozenset[Verb]  # those that can occur
    values: Sequence[Expression]  # for each given column: new ones, or those of a deleted row
    assigned: frozenset[int] = frozenset()  # the ids of the columns that the statement names
    row_id: Expression = Literal(None, types.BIGINT)  # of the row to update or delete
    verb: Expression = VERB_CODES[Verb.INSERT]
    message: Expression = _NO_MESSAGE


def bind_returning(
    command: Write, row: Sequence[Column], verb: Expression, source: str, environment: Environment
) -> list[Entry]:
    """`row` is the table's visible columns."""
    context = Context(source, environment, definitions=[], common_tables={})
    namespace = _namespace_of(command, row)
    if isinstance(command, Merge) and namespace.find("merge_action") is None:
        words = {code: Literal(str(each), types.VARCHAR) for each, code in VERB_CODES.items()}
        tests = tuple([(functions.bind_call("=", [verb, code]), words[code]) for code in words])
        action = Entry("merge_action", Case(tests, _NO_MESSAGE, types.VARCHAR), "", listed=False)
        namespace += Namespace((action,))
    for node in (node for item in command.returning for node in nodes_in(item.expression)):
        if isinstance(node, syntax.Query):
            raise context.error("a subquery cannot be used in RETURNING", node)
    scope = Scope(context, namespace, Clause("RETURNING"))
    return select_list.bind_select_list(command.returning, scope)


def _namespace_of(command: Write, row: Sequence[Column]) -> Namespace:
    *qualifiers, name = command.table.parts
    return of_table(command.alias or name, [(each.name, each) for each in row], tuple(qualifiers))


class _Branch(NamedTuple):
    verb: Verb
    values: Sequence[Expression]
    message: Expression = _NO_MESSAGE


class ChangeBinder:
    """Binds one statement that changes rows which it finds in `table`."""

    def __init__(
        self, command: Write, table: MergeTreeTable, into: Destination, environment: Environment
    ) -> None:
        context = Context(into.source, environment, definitions=[], common_tables={})
        self._context, self._into = declare(command.common_tables, context), into
        table = table.with_hidden()
        whole = sources.scan(table)
        self._scan, self._row_id = whole.plan, whole.outputs[-1]
        stored = dict(zip(table.stored_columns, whole.outputs, strict=False))
        self._old = {column.id: value for column, value in stored.items()}
        self._namespace = _namespace_of(command, [stored[c] for c in stored if not c.computed])
        (relation,) = self._namespace.relations
        aliases = [
            Entry(each.name, into.resolved(into.default(each), self._old), relation.name, False)
            for each in into.table.schema.unstored
            if each.role is Role.ALIAS
        ]
        self._namespace = with_unlisted(self._namespace, aliases)
        self._assigned: set[int] = set()

    def update(self, command: Update) -> Effects:
        plan, scope = self._chosen(command.others, command.where)
        values = self._updated(self._assignments(command.assignments, scope))
        return self._effects(plan, _Branch(Verb.UPDATE, values), scope)

    def update_in_order(self, command: Update) -> Effects:
        """Of every row, so that those that are not changed keep their places among the others."""
        plan, scope = self._chosen(None, None)
        test = expressions.bind_condition(command.where, scope) if command.where else TRUE
        plan, is_chosen = subqueries.attach(plan, [test], scope), Column("chosen", types.BOOLEAN)
        plan = Project(plan, {**passing_through(plan.columns), is_chosen: test})
        new = self._updated(self._assignments(command.assignments, scope))
        values = [
            value if value == old else Case(((is_chosen, value),), old, value.type)
            for value, old in zip(new, self._updated({}), strict=True)
        ]
        return self._effects(plan, _Branch(Verb.UPDATE, values), scope)

    def delete(self, command: Delete) -> Effects:
        plan, scope = self._chosen(command.others, command.where)
        return self._effects(plan, _Branch(Verb.DELETE, self._updated({})), scope)

    def upsert(
        self,
        excluded: Table,
        key: Sequence[int],
        assignments: Sequence[Assignment],
        where: syntax.Expression | None,
    ) -> Effects:
        """The update of the rows that have the `key` of one of `excluded`, where no two share it.

        `excluded` has the table's stored columns.
        """
        incoming = sources.scan(excluded)
        new = dict(zip(self._old, incoming.outputs, strict=False))
        equal = tuple([functions.bind_call("=", [self._old[id_], new[id_]]) for id_ in key])
        columns = self._into.table.schema.columns
        named = of_table("excluded", [(c.name, new[c.id]) for c in columns if not c.computed])
        if self._namespace.relations_called(["excluded"]):
            raise ProgrammingError('"excluded" means the new row here. Give the table an alias')
        namespace = self._namespace + Namespace((), named.relations)
        scope = Scope(self._context, namespace, Clause("WHERE"))
        plan = _where(Join(JoinKind.INNER, self._scan, incoming.plan, equal), where, scope)
        values = self._updated(self._assignments(assignments, scope))
        return self._effects(plan, _Branch(Verb.UPDATE, values), scope)

    def merge(self, command: Merge) -> Effects:
        source = sources.bind_source(command.source, self._context)
        has_source = Column("has_source", types.BOOLEAN)
        passed: dict[Column, Expression] = {column: column for column in source.plan.columns}
        marked = BoundSource(Project(source.plan, {**passed, has_source: TRUE}), source.namespace)
        plan, both = self._matched(command, marked)
        in_source = functions.bind_call("is_not_null", [has_source])
        in_target = functions.bind_call("is_not_null", [self._row_id])
        cases: dict[Matching, tuple[Expression, Namespace]] = {
            Matching.BOTH: (And((in_source, in_target)), both),
            Matching.SOURCE_ONLY: (functions.bind_call("not", [in_target]), source.namespace),
            Matching.TARGET_ONLY: (functions.bind_call("not", [in_source]), self._namespace),
        }
        scope = Scope(self._context, both, Clause("MERGE"))
        tests, branches = [], []
        for when in command.whens:
            test, scope.namespace = cases[when.matching]
            if when.condition is not None:
                test = And((test, expressions.bind_condition(when.condition, scope)))
            tests.append(test)
            branches.append(self._branch(when, source.namespace, scope))
        return self._branched(plan, tests, branches, scope)

    def _matched(self, command: Merge, source: BoundSource) -> BoundSource:
        """The join that keeps the rows without a match only on the sides that a WHEN is for."""
        matchings = {when.matching for when in command.whens}
        kept = Matching.SOURCE_ONLY in matchings, Matching.TARGET_ONLY in matchings
        type_ = {
            (False, False): syntax.JoinType.INNER,
            (True, False): syntax.JoinType.LEFT,
            (False, True): syntax.JoinType.RIGHT,
            (True, True): syntax.JoinType.FULL,
        }[kept]
        target = syntax.NamedTable(command.table.span, command.table.parts)
        node = syntax.Join(
            command.source.span, type_, command.source, target, command.condition, command.using
        )
        right = BoundSource(self._scan, self._namespace)
        return joins.join_bound(node, source, right, self._context)

    def _branch(self, when: When, source: Namespace, scope: Scope) -> _Branch:
        into = self._into
        if when.verb not in (Verb.INSERT, Verb.UPDATE):
            message: Expression = Literal(f"MERGE met a row for {when.matching}", types.VARCHAR)
            if when.message is not None:
                given = functions.cast_to(expressions.bind(when.message, scope), types.VARCHAR)
                message = functions.bind_call("concat", [message, Literal(": ", given.type), given])
            return _Branch(
                when.verb, self._updated({}), message if when.verb is Verb.ERROR else _NO_MESSAGE
            )
        if when.assignments is not None:
            placed = self._assignments(when.assignments, scope)
        elif when.values is not None:
            values = [_bind_value(each, scope) for each in when.values]
            placed = into.placed(into.listed(when.columns), values)
        elif when.matching is Matching.TARGET_ONLY:
            raise self._context.error("there is no row of the source to take values from", when)
        else:
            entries = [entry for entry in source.entries if entry.listed]
            columns = into.named([each.name for each in entries]) if when.by_name else into.given
            placed = into.placed(columns, [each.expression for each in entries])
        row = into.new_row(placed) if when.verb is Verb.INSERT else self._updated(placed)
        return _Branch(when.verb, row)

    def _branched(
        self, plan: Plan, tests: Sequence[Expression], branches: Sequence[_Branch], scope: Scope
    ) -> Effects:
        """Each row takes the first branch whose test it passes."""
        number, none = Column("branch", types.INTEGER), Literal(None, types.INTEGER)
        numbers = [
            none if branch.verb is Verb.NOTHING else Literal(place, number.type)
            for place, branch in enumerate(branches)
        ]
        plan = subqueries.attach(plan, tests, scope)
        chosen = Case(tuple(zip(tests, numbers, strict=True)), none, number.type)
        plan = Project(plan, {**{column: column for column in plan.columns}, number: chosen})
        plan = Filter(plan, (functions.bind_call("is_not_null", [number]),))

        def of_branch(values: Sequence[Expression]) -> Expression:
            taken = [
                (functions.bind_call("=", [number, each]), value)
                for each, value in zip(numbers, values, strict=True)
                if each is not none
            ]
            if len({value for _, value in taken}) > 1:
                return Case(tuple(taken[:-1]), taken[-1][1], values[0].type)
            return taken[0][1] if taken else values[0]

        values = list(map(of_branch, zip(*[branch.values for branch in branches], strict=True)))
        verb = of_branch([VERB_CODES[branch.verb] for branch in branches])
        message = of_branch([branch.message for branch in branches])
        verbs = frozenset([branch.verb for branch in branches]) - {Verb.NOTHING}
        if verbs == {Verb.DELETE}:
            plan = LimitBy(plan, (self._row_id,), 1)
        plan = self._finished(plan, [*values, message], scope)
        return Effects(plan, verbs, values, frozenset(self._assigned), self._row_id, verb, message)

    def _chosen(
        self, others: syntax.Source | None, where: syntax.Expression | None
    ) -> tuple[Plan, Scope]:
        """A row with several matches in the other tables comes once, with one of them."""
        if others is None:
            scope = Scope(self._context, self._namespace, Clause("WHERE"))
            return _where(self._scan, where, scope), scope
        joined = sources.bind_source(others, self._context)
        scope = Scope(self._context, self._namespace + joined.namespace, Clause("WHERE"))
        plan = _where(Join(JoinKind.INNER, self._scan, joined.plan), where, scope)
        return LimitBy(plan, (self._row_id,), 1), scope

    def _assignments(
        self, assignments: Sequence[Assignment], scope: Scope
    ) -> dict[int, Expression]:
        scope.clause = Clause("UPDATE")
        names = [name for each in assignments for name in each.columns]
        spellings = [name.parts[0].lower() for name in names]
        for place, name in enumerate(names):
            if spellings.index(spellings[place]) < place:
                raise self._context.error(f'column "{name.parts[0]}" is set twice', name)
        columns = self._into.listed(names)
        values = [value for each in assignments for value in _assigned_values(each, scope)]
        return self._into.placed(columns, values)

    def _updated(self, placed: Mapping[int, Expression]) -> list[Expression]:
        placed = self._into.changed(self._old, placed)
        self._assigned.update(placed)
        return [placed.get(column.id) or self._old[column.id] for column in self._into.given]

    def _effects(self, plan: Plan, branch: _Branch, scope: Scope) -> Effects:
        verb, values, _ = branch
        plan, assigned = self._finished(plan, values, scope), frozenset(self._assigned)
        return Effects(plan, frozenset([verb]), values, assigned, self._row_id, VERB_CODES[verb])

    def _finished(self, plan: Plan, values: Sequence[Expression], scope: Scope) -> Plan:
        return place_definitions(subqueries.attach(plan, values, scope), self._context.definitions)


def _where(plan: Plan, where: syntax.Expression | None, scope: Scope) -> Plan:
    if where is None:
        return plan
    return subqueries.filtered(plan, conjuncts(expressions.bind_condition(where, scope)), scope)


def _bind_value(node: syntax.Expression | None, scope: Scope) -> Expression | None:
    return None if node is None else expressions.bind(node, scope)


def _assigned_values(assignment: Assignment, scope: Scope) -> Sequence[Expression | None]:
    value, width = assignment.value, len(assignment.columns)
    if width == 1 or not isinstance(value, syntax.Subquery):
        return [_bind_value(value, scope)] * width
    # As one struct, so that the subquery runs once: `SELECT "#row" FROM (query) AS "#row"`.
    span = value.span
    table = syntax.Aliased(span, syntax.DerivedTable(span, value.query), "#row")
    select = syntax.Select(span, (syntax.SelectItem(syntax.Name(span, (table.name,))),), table)
    row = expressions.bind(syntax.Subquery(span, syntax.Query(span, select)), scope)
    if len(row.type.fields) != width:
        message = f"{width} columns are set to the {len(row.type.fields)} of this subquery"
        raise scope.context.error(message, value)
    return [functions.bind_field(row, name) for name, _ in row.type.fields]
