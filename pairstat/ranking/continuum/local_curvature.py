"""The curvature on which a sampled fit takes its next steps."""

import numpy as np

from pairstat._typing import Floats
from pairstat.likelihoods.babington_smith.chains import Chains
from pairstat.likelihoods.babington_smith.information import drawn_information
from pairstat.likelihoods.babington_smith.layout import PairLayout
from pairstat.likelihoods.babington_smith.likelihood import ThetaLikelihood
from pairstat.ranking.continuum.lasso import PairMetric

# Up to this many parameters, about 25 items, a sampled fit estimates its whole curvature.
_WHOLE_CURVATURE = 330


def local_curvature(
    likelihood: ThetaLikelihood, layout: PairLayout, chains: Chains, ridge: float, excess: Floats | None
) -> tuple[PairMetric, Floats | None]:
    """A metric for the next steps of a sampled fit and, for few parameters, the whole curvature.

    The chains' covariance shows what pair variances cannot, such as the stiff direction between two humps. It is
    blended in as far as there are draws to estimate it, and not at all where the sets' terms cancel.
    """
    by_pair, by_item = likelihood.curvatures(excess)

    def trust(size: int) -> float:
        return chains.count / (chains.count + size) if abs(likelihood.sampled_share - 1) < 0.2 else 0.0

    if (share := trust(layout.n_items)) > 0.7:
        none = layout.first[:0]
        drawn = drawn_information(PairLayout(layout.n_items, None, none, none), chains)
        by_item = (1 - share) * by_item + share * _positive_part(drawn)
    metric = PairMetric(layout, by_pair, by_item, ridge)
    if not len(layout.first) or layout.size > _WHOLE_CURVATURE or (share := trust(layout.size)) < 0.8:
        return metric, None
    guess = np.array([metric.times(row, layout.loadings is None) for row in np.eye(layout.size)])
    drawn = _positive_part(drawn_information(layout, chains)) + np.diag(
        ridge * (np.arange(layout.size) < layout.n_linear)
    )
    return metric, (1 - share) * guess + share * drawn


def _positive_part(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.maximum(values, 0) @ vectors.T)
