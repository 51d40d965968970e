"""The penalised information H = XᵀWX + Q, from which come covariances and degrees of freedom."""

from dataclasses import dataclass

from scipy import sparse

from pairstat._solvers.curvature import Curvature
from pairstat._solvers.factor import Factor
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats


@dataclass(frozen=True)
class PenalizedInformation:
    """H in the working coordinates x of a problem.

    Attributes
    ----------
    curvature : Curvature
        XᵀWX, the information of the data.
    precision : array
        The diagonal of Q, the precision of the priors.
    space : Subspace
        The x that meet the constraints.
    basis : sparse array or None
        The parameters are ``basis @ x``. None if they are x itself.
    """

    curvature: Curvature
    precision: Floats
    space: Subspace
    basis: sparse.csr_array | None = None

    def inverse(self) -> Floats:
        """H⁻¹ on the subspace, and zero off it. LinAlgError if H is not positive definite there."""
        return Factor(self.curvature, self.precision, self.space).inverse()

    def effective_df(self) -> float:
        """The trace of the hat matrix: tr(H⁻¹ XᵀWX) = dimension - tr(H⁻¹ Q)."""
        if not self.precision.any():
            return self.space.dimension
        return self.space.dimension - Factor(self.curvature, self.precision, self.space).trace()
