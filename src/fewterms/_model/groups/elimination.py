"""Coefficients of single groups, eliminated block by block at a cost linear in the groups."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._model.curvature import Quadratic, group_sums
from fewterms._model.likelihoods.likelihood import contrasts

_DEPENDENT = 1e-13  # an eigenvalue of a block's correlation matrix


@dataclass(frozen=True, eq=False)
class GroupedQuadratic(Quadratic):
    """What is left of the rows' information once each group's own effects have taken their part."""

    within: Quadratic
    groups: Ints  # of each predictor
    local: Floats  # [predictor, effect]: its slopes by its own group's effects
    precisions: Floats  # of each effect's normal prior; 0 for none
    effects: Floats  # [group, effect]
    has_intercept: bool = True

    @classmethod
    def of(
        cls,
        within: Quadratic,
        groups: Ints,
        local: Floats,
        precisions: Floats,
        effects: Floats,
        *,
        has_intercept: bool = True,
    ) -> Self:
        parts = within, groups, local, precisions, effects, has_intercept
        return cls(within.scores, within.weights, *parts)

    @cached_property
    def blocks(self) -> Floats:
        """`[group, effect, effect]`: the information about each group's effects."""
        products = (self.local * self.weights[:, None])[:, :, None] * self.local[:, None]
        return group_sums(self.groups, products, len(self.effects)) + np.diag(self.precisions)

    @cached_property
    def _spectra(self) -> tuple[Floats, Floats, Floats]:
        norms = np.sqrt(np.einsum("gii->gi", self.blocks))
        norms = np.where((norms > 0) & (norms < np.inf), norms, 1.0)
        correlations = self.blocks / norms[:, None] / norms[:, :, None]
        is_sound = (np.abs(correlations) < 2).all(axis=(1, 2), keepdims=True)  # not overflowed
        sizes, axes = np.linalg.eigh(np.where(is_sound, correlations, 0.0))
        return sizes, axes, norms[:, :, None]

    def roots(self, damping: Floats | float = 0.0) -> Floats:
        """`[group, effect, k]`: of each group's covariance, with the other parameters held."""
        sizes, axes, norms = self._spectra
        damped = np.where(sizes > _DEPENDENT, sizes + np.reshape(damping, (-1, 1)), np.inf)
        return axes / norms / np.sqrt(damped)[:, None]

    @property
    def flat(self) -> Floats:
        """`[group, effect, k]`: moves that change no prediction, or zeros."""
        sizes, axes, norms = self._spectra
        return axes * (sizes <= _DEPENDENT)[:, None] * (np.abs(axes) > 1e-5) / norms

    @cached_property
    def pulls(self) -> Floats:
        """`[group, effect]`: the slope of the log posterior."""
        sums = group_sums(self.groups, self.local * self.scores[:, None], len(self.effects))
        return sums - self.precisions * self.effects

    def steps(self, damping: Floats | float = 0.0) -> Floats:
        """Newton's, for each group's effects."""
        roots = self.roots(damping)
        return (roots @ (self.pulls[:, None] @ roots).mT)[:, :, 0]

    def shifts(self, slopes: Floats) -> Floats:
        """`[group, effect, parameter]`: how far each effect gives way to each parameter."""
        roots, weighted = self.roots(), self.local * self.weights[:, None]
        crossed = group_sums(self.groups, weighted[:, :, None] * slopes[:, None], len(roots))
        return roots @ (roots.mT @ crossed)

    def remainder(self, slopes: Floats, shifts: Floats) -> Floats:
        return slopes - np.einsum("ie,iep->ip", self.local, shifts[self.groups])

    def information(self, slopes: Floats) -> Floats:
        shifts = self.shifts(slopes := self._centred(slopes))
        pulled = shifts * np.sqrt(self.precisions)[:, None]
        penalty = np.tensordot(pulled, pulled, ((0, 1), (0, 1)))
        return self.within.information(self.remainder(slopes, shifts)) + penalty

    def group_scores(self, slopes: Floats, groups: Ints) -> Floats:
        """`groups` are the effects' own, or those of rows that have several predictors."""
        shifts = self.shifts(slopes := self._centred(slopes))
        scores = self.within.group_scores(self.remainder(slopes, shifts), groups)
        pulled = np.einsum("ge,gep->gp", self.effects * self.precisions, shifts)
        return scores + pulled.reshape(-1, *scores.shape).sum(axis=0)

    def decorrelated(self, columns: Floats) -> Floats:
        """For intercepts: less so much of each group's mean as makes the rows independent."""
        totals = self.blocks[:, 0] - self.precisions
        sums = group_sums(self.groups, columns * self.weights[:, None], len(totals))
        shares = (1 - np.sqrt(self.precisions / self.blocks[:, 0])) / totals.clip(1e-300)
        return columns - (sums * shares)[self.groups]

    def recorrelated(self, values: Floats) -> Floats:
        totals = self.blocks[:, 0, 0] - self.precisions
        means = np.bincount(self.groups, values * self.weights, len(totals)) / totals.clip(1e-300)
        return values + (means * (np.sqrt(self.blocks[:, 0, 0] / self.precisions) - 1))[self.groups]

    def whitened(self, slopes: Floats) -> Floats:
        return super().whitened(self._centred(slopes))

    @property
    def reliabilities(self) -> Floats:
        """For intercepts: the share of each one that its group's rows determine."""
        return 1 - self.precisions[0] / self.blocks[:, 0, 0]

    def _centred(self, slopes: Floats) -> Floats:
        if self.has_intercept:
            return slopes
        return contrasts(slopes, self.weights * (1 - self.reliabilities)[self.groups])
