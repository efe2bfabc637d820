"""Functions that choose among their arguments, and those that look at no value at all."""

from olap._kernels.functions import logic
from olap.errors import DataError, ProgrammingError
from olap.functions.coercion import cast_to, common_type, implicitly_castable
from olap.functions.implementation import Native
from olap.functions.registry import ANY, MORE, Macro, Overload, Topic
from olap.functions.resolution import call
from olap.plan.expressions import Case, Coalesce, Expression, Literal, Or
from olap.types import BOOLEAN, NULL, VARCHAR, Field, Kind, Type

scalar = Topic("Conditions and types")


def _if(condition: Expression, then: Expression, otherwise: Expression) -> Expression:
    met = common_type([then, otherwise])
    return Case(((cast_to(condition, BOOLEAN), cast_to(then, met)),), cast_to(otherwise, met), met)


def _ifnull(value: Expression, fallback: Expression) -> Expression:
    met = common_type([value, fallback])
    return Coalesce((cast_to(value, met), cast_to(fallback, met)), met)


def _assert_true(condition: Expression, message: Expression | None = None) -> Expression:
    text: Expression = Literal("an assertion failed", VARCHAR)
    if message is not None:
        text = _ifnull(call("||", Literal("an assertion failed: ", VARCHAR), message), text)
    return _if(condition, Literal(None, NULL), call("error", text))


def _constant_or_null(value: Expression, *others: Expression) -> Expression:
    tests = tuple(call("is_null", each) for each in others)
    return _if(Or(tests) if tests[1:] else tests[0], Literal(None, NULL), value)


def _cast_to_type(value: Expression, model: Expression) -> Expression:
    if model.type.kind is Kind.NULL:
        raise ProgrammingError("a bare NULL has no type to cast to. Write it as NULL::INTEGER")
    return cast_to(value, model.type)


def _replaced(type_: Type, old: Type, new: Type) -> Type:
    if type_ == old:
        return new
    fields = tuple(Field(name, _replaced(member, old, new)) for name, member in type_.fields)
    return type_._replace(fields=fields)


scalar(
    "if",
    overloads=[Macro((ANY, ANY, ANY), _if)],
    doc="The second argument if the first is true, and else the third.",
    examples={"if(2 > 1, 'yes', 'no')": "yes"},
)
scalar(
    "ifnull",
    overloads=[Macro((ANY, ANY), _ifnull)],
    doc="The first argument, or the second if that is NULL.",
    examples={"ifnull(NULL, 4)": 4},
)
scalar(
    "nullif",
    overloads=[Macro((ANY, ANY), lambda a, b: _if(call("=", a, b), Literal(None, NULL), a))],
    doc="NULL if the arguments are equal, and else the first.",
    examples={"nullif(0, 0)": None, "nullif(5, 0)": 5},
)
scalar(
    "typeof",
    overloads=[Macro((ANY,), lambda value: Literal(str(value.type), VARCHAR))],
    doc="The name of the argument's type.",
    examples={"typeof(1.50)": "DECIMAL(3,2)"},
)
scalar(
    "error",
    overloads=[
        Overload(
            (VARCHAR,), NULL, lambda bound: Native(logic.fail, bound.arguments, failure=DataError)
        )
    ],
    volatile=True,
    doc="Stops the statement with the message.",
    examples={"if(1 < 2, 'fine', error('out of order'))": "fine"},
)
scalar(
    "assert_true",
    overloads=[Macro((ANY,), _assert_true), Macro((ANY, VARCHAR), _assert_true)],
    doc="NULL if the condition is true. Otherwise stops the statement, with the message if given.",
    examples={"assert_true(1 < 2, 'out of order')": None},
)
scalar(
    "constant_or_null",
    overloads=[Macro((ANY, ANY, MORE), _constant_or_null)],
    doc="The first argument, or NULL if any other is.",
    examples={"constant_or_null(1, 'a')": 1, "constant_or_null(1, NULL)": None},
)
scalar(
    "can_cast_implicitly",
    overloads=[
        Macro((ANY, ANY), lambda a, b: Literal(implicitly_castable(a.type, b.type), BOOLEAN))
    ],
    doc="Whether the first argument's type is cast to the second's unasked.",
    examples={"can_cast_implicitly(1, 1.5)": True, "can_cast_implicitly(1.5, 1)": False},
)
scalar(
    "cast_to_type",
    overloads=[Macro((ANY, ANY), _cast_to_type)],
    doc="The first argument, cast to the type of the second.",
    examples={"cast_to_type('42', NULL::INTEGER)": 42},
)
scalar(
    "replace_type",
    overloads=[
        Macro(
            (ANY, ANY, ANY),
            lambda value, old, new: cast_to(value, _replaced(value.type, old.type, new.type)),
        )
    ],
    doc="The value, with all in it of the second argument's type cast to that of the third.",
    examples={"replace_type({a: 1, b: true}, 0, '')": {"a": "1", "b": True}},
)
