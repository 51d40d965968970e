"""The curvature on which a sampled fit takes its next steps."""

import numpy as np

from pairstat._typing import Bools, Floats
from pairstat.likelihoods.babington_smith.chains import Chains
from pairstat.likelihoods.babington_smith.information import drawn_information
from pairstat.likelihoods.babington_smith.layout import PairLayout
from pairstat.likelihoods.babington_smith.likelihood import ThetaLikelihood
from pairstat.ranking.continuum.lasso import PairMetric

# Up to this many parameters, about 25 items, a sampled fit estimates its whole curvature.
_WHOLE_CURVATURE = 330
# Draws are used only if the sampled sets hold all the pairs seen, to within this share. With more, the sets' terms
# cancel and their noise does not; with fewer, the draws miss the exact sets' information.
_SAMPLED_SHARE_SLACK = 0.2
# A covariance of draws is worth computing once it would get this weight: in α, and in all the parameters.
_LEAST_WEIGHT_IN_ALPHA = 0.7
_LEAST_WEIGHT_IN_ALL = 0.8


def local_curvature(
    likelihood: ThetaLikelihood,
    layout: PairLayout,
    chains: Chains,
    ridge: float,
    score_in_theta: Floats | None,
    is_certain: Bools | None,
) -> tuple[PairMetric, Floats | None]:
    """A metric for the next steps of a sampled fit and, for few parameters, the whole curvature.

    The chains' covariance shows what pair variances cannot, such as the great curvature between two modes. It is
    blended in as far as there are draws to estimate it. But a far-out covariate, which makes some pairs ``is_certain``,
    would magnify its rounding error.
    """
    by_pair, by_item = likelihood.curvatures(score_in_theta, is_certain)
    if is_certain is not None:
        return PairMetric(layout, by_pair, by_item, ridge), None
    weight = _weight_of_draws(likelihood, chains, layout.n_items)
    if weight > _LEAST_WEIGHT_IN_ALPHA:
        no_pairs = layout.first[:0]
        drawn = drawn_information(PairLayout(layout.n_items, None, no_pairs, no_pairs), chains)
        by_item = (1 - weight) * by_item + weight * _positive_part(drawn)
    metric = PairMetric(layout, by_pair, by_item, ridge)

    weight = _weight_of_draws(likelihood, chains, layout.size)
    if len(layout.first) == 0 or layout.size > _WHOLE_CURVATURE or weight < _LEAST_WEIGHT_IN_ALL:
        return metric, None
    approximate = np.array([metric.times(row, with_shifts=layout.loadings is None) for row in np.eye(layout.size)])
    precisions = np.zeros(layout.size)
    precisions[: layout.n_linear] = ridge
    drawn = _positive_part(drawn_information(layout, chains)) + np.diag(precisions)
    return metric, (1 - weight) * approximate + weight * drawn


def _weight_of_draws(likelihood: ThetaLikelihood, chains: Chains, size: int) -> float:
    """The weight of the draws' covariance of ``size`` statistics, against an approximation worth ``size`` draws."""
    if abs(likelihood.sampled_share - 1) >= _SAMPLED_SHARE_SLACK:
        return 0.0
    return chains.count / (chains.count + size)


def _positive_part(matrix: Floats) -> Floats:
    """The nearest positive semidefinite matrix."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * np.maximum(values, 0)) @ vectors.T)
