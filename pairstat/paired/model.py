"""What the paired models share: their ways in, and the linear problem of their terms."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from pairstat._typing import Label, PerRow, Table
from pairstat.data.comparisons import Comparisons
from pairstat.fitting.chains_of_wins import Remedies
from pairstat.fitting.linear import LinearProblem, linear_problem
from pairstat.formula.design import Design
from pairstat.formula.expressions import Environment, callers_names
from pairstat.formula.formula import Formula
from pairstat.formula.model_frame import ModelFrame, contest_frame
from pairstat.formula.sources import Sided
from pairstat.likelihoods.contests import ContestLikelihood
from pairstat.likelihoods.outcomes import OutcomeModel
from pairstat.model import Model, ProblemT

PairedData = Comparisons | ModelFrame[Comparisons]


def contest_problem(
    frame: ModelFrame[Comparisons], outcomes: OutcomeModel, remedies: Remedies | None = None
) -> LinearProblem[ContestLikelihood]:
    """A row of the design is the coarsest unit on which η is constant: a distinct pair, unless there are covariates."""
    if frame.design is not None:
        return linear_problem(ContestLikelihood.by_cell(outcomes, frame.data), frame.formula, frame.design, remedies)
    likelihood = ContestLikelihood.by_pair(outcomes, frame.data)
    design = Design.of_pairs(likelihood.first, likelihood.second, likelihood.n_items)
    return linear_problem(likelihood, frame.formula, design, remedies)


class PairedModel(Model[Comparisons, ProblemT]):
    """A model of `Comparisons`."""

    def __init__(self, comparisons: PairedData) -> None:
        if isinstance(comparisons, Comparisons):
            comparisons = ModelFrame(comparisons, Formula(comparisons.items, n_sides=2))
        if not isinstance(comparisons, ModelFrame):
            raise TypeError(
                f"{type(self).__name__} takes Comparisons, not {type(comparisons).__name__}. Build them with "
                "Comparisons.from_frame(...) or rankings.to_comparisons(), or use from_formula(...)."
            )
        super().__init__(comparisons)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Table,
        *,
        pair: Sequence[Label],
        sided: Sided | None = None,
        item_data: Table | None = None,
        codes: Mapping[Any, float | None] | None = None,
        weights: PerRow | None = None,
        subset: PerRow | None = None,
        eval_env: Environment = 0,
        **options: Any,
    ) -> Self:
        """Build the model from a formula for one item's ability. A formula is code: never take one from a stranger.

        Parameters
        ----------
        formula : str
            On the left: nothing (the first side won), an outcome column, ``counts(first, second, ties=0)`` or
            ``beats(score_a, score_b)``. On the right, ``item`` is one free ability for each item.
        data : DataFrame
        pair : (first, second)
            The columns of items.
        sided : dict, optional
            New variables, each with a column, an expression or a constant for each side.
        item_data : DataFrame, optional
            Item covariates, indexed by label. A Polars or Arrow table has the labels in a column ``item``.
        codes : dict, optional
            The first side's share for outcomes that would not otherwise be understood; None drops those rows.
        weights : column name or one value a row, optional
            Frequencies.
        subset : str or one boolean a row, optional
            An expression that picks rows, or ``"largest_component"``.
        eval_env : int or patsy.EvalEnvironment
            Where the formula's functions are found: 0 is the caller, and 1 the caller's caller.
        **options
            The options of the model's constructor.
        """
        frame = contest_frame(
            formula,
            data,
            callers_names(eval_env),
            pair=pair,
            sided=sided,
            item_data=item_data,
            codes=codes,
            weights=weights,
            subset=subset,
        )
        model = cls(frame, **options)
        if not frame.formula.is_plain:
            model.problem.require_identified()
        return model

    @property
    def outcomes(self) -> OutcomeModel:
        """How η gives the probabilities of the outcomes."""
        return OutcomeModel()
