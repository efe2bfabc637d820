"""Functions that tell how alike two strings are. They compare characters, not bytes."""

from olap._kernels.functions import text_similarity as kernels
from olap._kernels.scalar import Kernel
from olap.functions.registry import Macro, Overload
from olap.functions.resolution import call
from olap.functions.text import fallible, scalar
from olap.plan.expressions import Case, Expression, Literal
from olap.types import BIGINT, DOUBLE, VARCHAR, Type

TOO_LONG = (
    "{} and {} are too long to compare: "
    f"their lengths may multiply to at most {kernels.MOST_PAIRS:,}"
)


def _measure(kernel: Kernel, result: Type, complaint: str = TOO_LONG) -> Overload:
    return Overload((VARCHAR, VARCHAR), result, fallible(kernel, complaint))


def _with_cutoff(name: str) -> Macro:
    def expand(one: Expression, other: Expression, cutoff: Expression) -> Expression:
        score = call(name, one, other)
        branches = (
            (call(">=", score, cutoff), score),
            (call("<", score, cutoff), Literal(0.0, DOUBLE)),
        )
        return Case(branches, Literal(None, DOUBLE), DOUBLE)

    return Macro((VARCHAR, VARCHAR, DOUBLE), expand)


scalar(
    "levenshtein",
    aliases=["editdist3"],
    overloads=[_measure(kernels.levenshtein, BIGINT)],
    doc="The fewest characters to insert, delete or replace to make one string of the other.",
    examples={"levenshtein('granule', 'grnaules')": 3},
)
scalar(
    "damerau_levenshtein",
    overloads=[_measure(kernels.damerau_levenshtein, BIGINT)],
    doc="The same as `levenshtein`, but swapping two neighbours is one step too.",
    examples={"damerau_levenshtein('granule', 'grnaules')": 2},
)
scalar(
    "hamming",
    aliases=["mismatches"],
    overloads=[_measure(kernels.hamming, BIGINT, "{} and {} must be equally long, and not empty")],
    doc="The number of places at which two strings of one length differ.",
    examples={"hamming('part', 'port')": 1},
)
scalar(
    "jaccard",
    overloads=[_measure(kernels.jaccard, DOUBLE, "jaccard({}, {}) takes no empty string")],
    doc="Of the different characters in either string, the share that are in both.",
    examples={"jaccard('part', 'trap')": 1.0, "jaccard('abc', 'bcd')": 0.5},
)
scalar(
    "jaro_similarity",
    overloads=[_measure(kernels.jaro_similarity, DOUBLE), _with_cutoff("jaro_similarity")],
    doc="Jaro's similarity, from 0 to 1. One below the third argument counts as 0.",
    examples={"round(jaro_similarity('martha', 'marhta'), 3)": 0.944},
)
scalar(
    "jaro_winkler_similarity",
    overloads=[
        _measure(kernels.jaro_winkler_similarity, DOUBLE),
        _with_cutoff("jaro_winkler_similarity"),
    ],
    doc="The same as `jaro_similarity`, but higher for strings that begin alike.",
    examples={"round(jaro_winkler_similarity('martha', 'marhta'), 3)": 0.961},
)
