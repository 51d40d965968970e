"""Laplace's approximation, as lme4 and glmmTMB use it: the integrand's height and curvature at its mode in u."""

import numpy as np
from scipy.linalg import block_diag

from pairstat._solvers.curvature import Curvature
from pairstat._solvers.newton import newton
from pairstat._solvers.preconditioners import positive
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Bools, Floats
from pairstat.fitting.linear import LinearProblem
from pairstat.fitting.mixed.effects import Effects
from pairstat.fitting.mixed.marginal import Gaussian, Marginal
from pairstat.fitting.mixed.posterior import DensePosterior, Posterior
from pairstat.likelihoods.base import Likelihood
from pairstat.likelihoods.information import Information, RowInformation

# The third derivative of the log-likelihood is a central difference of the exact information, over this change in η.
_STEP = 1e-4
# The Hessian of the approximation is a central difference of its gradient, over this many standard errors.
_HESSIAN_STEP = 1e-2
# Beside the greatest, a correlation matrix's eigenvalue this small belongs to a constraint.
_CONSTRAINED = 1e-12


class Laplace(Marginal):
    """The determinant depends on β too, so β follows the logs of the standard deviations among the arguments."""

    name = "Laplace's approximation"
    exact_effects = 2_500

    def __init__(
        self, linear: LinearProblem[Likelihood], effects: Effects, start: Gaussian, offset: Floats | float = 0.0
    ) -> None:
        super().__init__(linear, effects, linear.design, start, offset)

    def arguments(self) -> Floats:
        return np.concatenate([self.gaussian.log_sd, self.gaussian.x[~self.effects.is_random]])

    def information(self) -> Information:
        return self.linear.likelihood.information(*self.predictor(self.gaussian.x))

    def inverse_curvature(self) -> Floats:
        posterior = self.posterior()
        return np.asarray(block_diag(self.inverse_curvature_at(posterior), self.fixed_covariance(posterior)[1]))

    def gradient(self, arguments: Floats, tolerance: float) -> Floats:
        is_random = self.effects.is_random
        log_sd, beta = np.split(arguments, [len(self.effects.components)])
        x = self.gaussian.x.copy()
        x[~is_random] = beta
        self.gaussian = Gaussian(log_sd, x)
        x[is_random] = self._mode(x)

        # The height is stationary in u, so only the determinant feels the mode's movement.
        found = self.linear.likelihood.derivatives(*self.predictor(x))
        score = np.concatenate([self.design.transpose_times(found.score), found.own_score]) - self.precision * x
        posterior = self.posterior()
        gradient = np.concatenate([self.gaussian_gradient(posterior), score[~is_random]])

        # How x moves with each argument: u follows log σ by 2VQu, and β by -V H_uβ.
        directions = np.zeros((len(x), len(arguments)))
        directions[~is_random, len(log_sd) :] = np.eye(len(beta))
        of_component = self.effects.component_of[:, None] == np.arange(len(log_sd))
        prior_scores = 2 * (self.precision * x)[is_random, None] * of_component
        across = self.mixed_information(found.information)[0].toarray()
        observed = posterior if self._is_canonical(found.information) else self.posterior(information=found.information)
        directions[is_random] = observed.solve(np.hstack([prior_scores, -across]))
        gradient -= self._log_det_derivatives(posterior, directions) / 2
        return gradient

    def observed_covariance(self, is_free: Bools) -> Floats:
        """β's part of the inverse Hessian in β and the standard deviations that are free. This is lme4's vcov."""
        centre = self.arguments()
        moves = np.concatenate([is_free, np.ones(len(centre) - len(is_free), dtype=bool)])
        guess = self.inverse_curvature() * np.outer(moves, moves)
        # The differences are taken along axes on which the guess is the identity.
        errors = np.sqrt(positive(guess.diagonal()))
        values, vectors = np.linalg.eigh(guess / np.outer(errors, errors))
        axes = (errors[:, None] * vectors * np.sqrt(np.abs(values)))[:, values > _CONSTRAINED * values.max()]
        falls = [self.gradient(centre - step, 0) - self.gradient(centre + step, 0) for step in _HESSIAN_STEP * axes.T]
        self.gradient(centre, 0)
        information = np.array(falls) @ axes / (2 * _HESSIAN_STEP)
        of_beta = axes[len(is_free) :]
        return np.asarray(of_beta @ np.linalg.solve((information + information.T) / 2, of_beta.T))

    def _is_canonical(self, observed: Information) -> bool:
        """Whether the observed information, which moves the mode, is the one in the determinant."""
        used = self.information()
        if isinstance(used, RowInformation) and isinstance(observed, RowInformation):
            return np.array_equal(used.weights, observed.weights)
        return True

    def _mode(self, x: Floats) -> Floats:
        """The effects that maximise the integrand, with β as it is in x."""
        is_random = self.effects.is_random
        design = self.random_design
        without_effects, own = self.predictor(x * ~is_random)

        def objective(u: Floats) -> tuple[float, Floats, Curvature]:
            found = self.linear.likelihood.derivatives(without_effects + design @ u, own)
            return found.loglike, design.transpose_times(found.score), self.random_information(found.information)

        def movement(u: Floats, step: Floats) -> float:
            return float(np.abs(design @ step).max())

        everywhere = Subspace.centring(design.size, [])
        precision = self.precision[is_random]
        found = newton(objective, x[is_random], precision, everywhere, unit=self.linear.unit, movement=movement)
        self.converged = found.converged
        return found.x

    def _log_det_derivatives(self, posterior: Posterior, directions: Floats) -> Floats:
        """tr(V Zᵀ dW Z) along each column of ``directions``."""
        likelihood = self.linear.likelihood
        x = self.gaussian.x
        row_variances = None
        derivatives = np.zeros(directions.shape[1])
        for at, direction in enumerate(np.ascontiguousarray(directions.T)):
            reach = np.abs(np.concatenate([self.design @ direction[: self.design.size], direction[self.design.size :]]))
            if not reach.any():
                continue
            step = _STEP / reach.max()
            for sign in (-1, 1):
                information = likelihood.information(*self.predictor(x + sign * step * direction))
                if isinstance(information, RowInformation):
                    if row_variances is None:
                        row_variances = posterior.variances(self.random_design)
                    trace = float(row_variances @ information.weights)
                else:
                    assert isinstance(posterior, DensePosterior)
                    trace = float(np.vdot(posterior.matrix, self.random_information(information).dense()))
                derivatives[at] += sign * trace / (2 * step)
        return derivatives
