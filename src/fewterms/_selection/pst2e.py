"""The published ensemble: AIC members, pruned, and their votes averaged."""

import numpy as np

from fewterms._kernels.selection.stepwise import Stepping
from fewterms._selection.anchoring import search_problem
from fewterms._selection.ballots import Ballot
from fewterms._selection.criteria import aic
from fewterms._selection.design import Design
from fewterms._selection.members import MAX_TRIES, grow_members
from fewterms._selection.pruning import Ensemble, prune, screened
from fewterms._selection.tasks import Runner
from fewterms._selection.votes import Votes


def pst2e_votes(
    design: Design, count: int, kappa: float, keep: float, prune_by: str, runner: Runner
) -> Votes:
    design = screened(design)
    criterion = aic(design)
    stepping = Stepping(float(kappa), MAX_TRIES, shortlist=len(design.labels))
    problem = search_problem(design, criterion, runner)
    members = grow_members(problem, criterion, stepping, count, runner)
    ensemble = Ensemble(design, [Ballot.of(np.flatnonzero(held)[1:]) for held in members.held])
    return prune(ensemble, members.criterion, members.misfit, keep, prune_by)


def diversity(votes: Votes) -> float:
    """The variance between members of the vote for a term, averaged over the terms."""
    count = len(votes.members)
    shares = np.bincount(np.concatenate(votes.members)) / count
    return float(shares @ (1 - shares) * count / max(count - 1, 1) / len(votes.labels))


def strength(votes: Votes) -> float:
    """How much better than the empty model's the members' AIC is, on average."""
    return float(-votes.member_facts["criterion"].mean())
