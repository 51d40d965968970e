"""The parametrisation θ[j, k] = α[j] - α[k] + γ[j, k], and the solvers of its lasso."""
