"""Whether one model is a special case of another, and the likelihood-ratio test between them."""

import numpy as np
from scipy import special

from pairstat._solvers.factor import Factor
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats
from pairstat.fitting.existence import row_lengths
from pairstat.fitting.mixed.problem import MixedProblem
from pairstat.fitting.problem import Fit
from pairstat.formula.design import Design
from pairstat.formula.formula import Formula
from pairstat.likelihoods.information import Gram

# η is in the span of a design if its residual is below this share of its length.
_IN_SPAN = 1e-5
# A ridge of this share of each column's square lets dependent columns through.
_JITTER = 1e-12
_SOLVE_TOLERANCE = 1e-8
# A special case may seem to fit better by the solver's error, or by this many Monte Carlo standard errors.
_SOLVER_ERROR = 1e-6
_MONTE_CARLO_ERRORS = 6

NOT_NESTED = "The restricted model is not a special case of this one. Use compare() for AIC and BIC."


def spans(design: Design, centred: list[slice], eta: Floats) -> bool:
    """Whether η is ``design @ β`` for some β whose ``centred`` runs sum to zero: by least squares."""
    if not design.size:
        return not eta.any()
    weights = 1 / row_lengths(design) ** 2
    gram = Gram(design, weights)
    factor = Factor(gram, _JITTER * gram.diagonal(), Subspace.centring(design.size, centred))
    residual = eta
    # A second pass removes what the jitter and the rounding of XᵀX left.
    for _ in range(2):
        residual = residual - design @ factor.solve(design.transpose_times(weights * residual), _SOLVE_TOLERANCE)
    return bool(weights @ residual**2 <= _IN_SPAN**2 * (weights @ eta**2))


def added_variances(larger: Formula, restricted: Formula) -> int:
    """How many estimated standard deviations are zero in the restricted model. Raises if it has others."""
    terms = {term.key: term for term in larger.random_terms}
    for term in restricted.random_terms:
        own = terms.pop(term.key, None)
        if own is None or own.sd not in (None, term.sd):
            raise ValueError(NOT_NESTED)
    if any(term.sd is not None for term in terms.values()):
        raise ValueError(NOT_NESTED)
    return len(terms)


def likelihood_ratio_test(larger: Fit, restricted: Fit, on_boundary: int) -> tuple[float, float, float]:
    """Twice the gain in log-likelihood, its chi-squared p-value, and its degrees of freedom (Wilks, 1938).

    Each of ``on_boundary`` variances is estimated as zero half of the time, and then adds no degree of freedom (Self
    and Liang, 1987).
    """
    statistic = 2 * (larger.estimate.llf - restricted.estimate.llf)
    error = _SOLVER_ERROR + _MONTE_CARLO_ERRORS * (larger.estimate.llf_se + restricted.estimate.llf_se)
    # The weak prior on a standard deviation may leave the larger model a little short of its maximum.
    if statistic < -error and not isinstance(larger.problem, MixedProblem):
        raise ValueError(NOT_NESTED)
    statistic = float(np.maximum(statistic, 0.0))
    df = larger.df - restricted.df
    zeros = np.arange(on_boundary + 1)
    tails = np.where(zeros < df, special.chdtrc(df - zeros, statistic), statistic == 0)
    return statistic, float(special.comb(on_boundary, zeros) @ tails / 2**on_boundary), df
