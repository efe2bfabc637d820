"""Aggregates of ClickHouse that have no recipe: valid SQL, and not a typing mistake."""

import math

from olap.errors import NotSupportedError
from olap.functions.aggregates.reductions import Given, Recipe, Reduction, declare_recipe

_NAMES = """
analysisOfVariance boundingRatio categoricalInformationValue contingency corrMatrix covarPopMatrix
covarSampMatrix cramersV cramersVBiasCorrected deltaSumTimestamp distinctDynamicTypes
estimateCompressionRatio exponentialMovingAverage flameGraph groupArrayIntersect groupArraySample
intervalLengthSum kolmogorovSmirnovTest largestTriangleThreeBuckets mannWhitneyUTest
maxIntersections maxIntersectionsPosition meanZTest rankCorr sequenceMatchEvents sequenceNextNode
sparkbar stochasticLinearRegression stochasticLogisticRegression studentTTest
sumMapFilteredWithOverflow theilsU uniqTheta welchTTest
"""
_QUANTILE_METHODS = [
    "BFloat16",
    "BFloat16Weighted",
    "DD",
    "ExactWeightedInterpolated",
    "GK",
    "InterpolatedWeighted",
]


def _refuse(given: Given) -> Reduction:
    raise NotSupportedError(f'the aggregate "{given.name}" is not supported')


# They have no doc, and so are not in the reference.
for _name in (
    *_NAMES.split(),
    *[stem + each for stem in ("quantile", "quantiles", "median") for each in _QUANTILE_METHODS],
):
    declare_recipe(Recipe(_name, "(...)", _refuse, "", {}, most_parameters=math.inf))
