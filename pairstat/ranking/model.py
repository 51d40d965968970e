"""What the ranking models share: their ways in, and the linear problem of their abilities."""

from typing import Any, ClassVar, Self

from pairstat import limits
from pairstat._typing import Label, PerRow, Table
from pairstat.data.long_rows import NoPosition
from pairstat.data.rankings import Rankings
from pairstat.fitting.chains_of_wins import Remedies
from pairstat.fitting.linear import LikelihoodT, LinearProblem, linear_problem
from pairstat.formula.design import Design
from pairstat.formula.expressions import Environment, callers_names
from pairstat.formula.formula import Formula
from pairstat.formula.model_frame import ModelFrame, ranking_frame
from pairstat.likelihoods.bradley_terry_mallows import BradleyTerryMallowsLikelihood
from pairstat.model import Model, ProblemT

RankingData = Rankings | ModelFrame[Rankings]


def ability_problem(
    frame: ModelFrame[Rankings], likelihood: LikelihoodT, *, has_random: bool = False
) -> LinearProblem[LikelihoodT]:
    """η is one ability an item."""
    design = Design.identity(len(frame.data.items)) if frame.design is None else frame.design
    remedies = Remedies("rankings", has_unseen_orders=bool(frame.data.tied.any()), has_random=has_random)
    return linear_problem(likelihood, frame.formula, design, remedies)


def require_few_items(rankings: Rankings) -> None:
    """θ has an entry for every pair."""
    limits.require(
        len(rankings.items), limits.PAIRWISE_ITEMS, "items for the Babington Smith family", "Try PlackettLuce."
    )


def theta_abilities(
    frame: ModelFrame[Rankings], normalizer: str, *, has_random: bool = False
) -> LinearProblem[BradleyTerryMallowsLikelihood]:
    """The Babington Smith model in which θ is the differences of the abilities."""
    require_few_items(frame.data)
    likelihood = BradleyTerryMallowsLikelihood.of(frame.data, normalizer)
    return ability_problem(frame, likelihood, has_random=has_random and likelihood.normalizer.name != "cd")


class RankingModel(Model[Rankings, ProblemT]):
    """A model of `Rankings`."""

    takes_covariates: ClassVar[bool] = True

    def __init__(self, rankings: RankingData) -> None:
        if isinstance(rankings, Rankings):
            rankings = ModelFrame(rankings, Formula(rankings.items, n_sides=1))
        if not isinstance(rankings, ModelFrame):
            raise TypeError(
                f"{type(self).__name__} takes Rankings, not {type(rankings).__name__}. Build them with "
                "Rankings.from_orderings, from_ranks, from_long or read_preflib."
            )
        if not (self.takes_covariates or rankings.formula.is_plain):
            raise ValueError(f"{type(self).__name__} has no abilities for covariates to explain, so write '~ item'.")
        super().__init__(rankings)
        # Posing the problem refuses at once any data that the model cannot take.
        self.problem.require_identified()
        if rankings.formula.centred and not rankings.formula.is_plain:
            raise ValueError("In a ranking model 'item' must stand alone, or give way to covariates and random terms.")

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Table,
        *,
        item: Label,
        ranking: Label,
        item_data: Table | None = None,
        ascending: bool = True,
        unranked: str | None = None,
        no_position: NoPosition = None,
        weights: PerRow | None = None,
        subset: PerRow | None = None,
        eval_env: Environment = 0,
        **options: Any,
    ) -> Self:
        """Build the model from long data. A formula is code: never take one from a stranger.

        Parameters
        ----------
        formula : str
            ``"position ~ item"``, or with item covariates in place of ``item``. A boolean on the left marks the
            chosen item.
        data : DataFrame
            One row for each item of each ranking.
        item, ranking : column names
        item_data : DataFrame, optional
            Item covariates, indexed by label. A Polars or Arrow table has the labels in a column ``item``.
        ascending : bool
            False if the highest position is best.
        unranked : {"below", "absent"}, optional
        no_position : {"last", "drop"} or dict, optional
            What a row without a position means, as in `Rankings.from_long`.
        weights : column name or one value a row, optional
        subset : str or one boolean a row, optional
            An expression that picks rows, or ``"largest_component"``.
        eval_env : int or patsy.EvalEnvironment
            Where the formula's functions are found: 0 is the caller, and 1 the caller's caller.
        **options
            The options of the model's constructor.
        """
        frame = ranking_frame(
            formula,
            data,
            callers_names(eval_env),
            item=item,
            ranking=ranking,
            item_data=item_data,
            ascending=ascending,
            unranked=unranked,
            no_position=no_position,
            weights=weights,
            subset=subset,
        )
        return cls(frame, **options)
