"""Functions that choose among their arguments, and those that look at no value at all."""

from olap._kernels.functions import logic
from olap.errors import DataError
from olap.functions.coercion import cast_to, common_type
from olap.functions.implementation import Native
from olap.functions.registry import ANY, Macro, Overload, Topic
from olap.functions.resolution import call
from olap.plan.expressions import Case, Coalesce, Expression, Literal
from olap.types import BOOLEAN, NULL, VARCHAR

scalar = Topic("Conditions and types")


def _if(condition: Expression, then: Expression, otherwise: Expression) -> Expression:
    met = common_type([then, otherwise])
    return Case(((cast_to(condition, BOOLEAN), cast_to(then, met)),), cast_to(otherwise, met), met)


def _ifnull(value: Expression, fallback: Expression) -> Expression:
    met = common_type([value, fallback])
    return Coalesce((cast_to(value, met), cast_to(fallback, met)), met)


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
