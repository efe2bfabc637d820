"""A condition that a plan leaves open, to be filled in for each run.

To the optimizer it is a function of one value of which nothing is known, so whatever it makes of
the plan is right for any condition.
"""

from typing import NoReturn

from olap.errors import InternalError
from olap.functions.registry import Nulls
from olap.functions.unspelled import declare_unspelled
from olap.plan.expressions import Call, Expression, Literal
from olap.types import BOOLEAN, INTEGER


def _refuse(_: Call) -> NoReturn:
    raise InternalError("a plan was run before its blanks were filled")


_BLANK = declare_unspelled("blank_condition", _refuse, Nulls.ANYWHERE)


def blank(number: int, subject: Expression) -> Call:
    return Call(_BLANK, (Literal(number, INTEGER), subject), BOOLEAN)


def as_blank(expression: Expression) -> tuple[int, Expression] | None:
    """The arguments that it was made from, if it is one."""
    match expression:
        case Call(name, (Literal(number), subject)) if name == _BLANK:
            return number, subject
    return None
