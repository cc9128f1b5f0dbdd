"""Separations ζ(p, q) between class distributions, and ξ from a count table.

Equation numbers refer to Borgonovo, Ghidini, Hahn and Plischke (2023).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
lazy from scipy.special import rel_entr

from xi_widgets.core.stats.hypergeometric import compute_additive_chance, compute_l1_chance
from xi_widgets.utils.arrays import (
    Floats,
    Ints,
    accumulate_last_axis,
    divide_or_zero,
    make_chunk_slices,
    sum_groups,
    sum_last_axis,
)

type Measure = Callable[[Floats, Floats], Floats]

# Up to this many classes, Kuiper is faster with the class axis first.
_MAX_CLASSES_TO_TRANSPOSE = 100


@dataclass(frozen=True)
class Separation:
    """A measure ζ(p, q) of the distance between two class distributions, with its properties.

    To add one, define it in this module and list it in `SEPARATIONS`.

    Attributes
    ----------
    name
        The value of the `separation` argument that selects it.
    measure
        ζ. It reduces the last axis; a built-in one broadcasts `p` against `q`.
    title, description
        The explorer's button text and tooltip.
    exact_chance
        Maps the class counts and cell row counts of unweighted labels to each cell's term of
        chance. Chance is simulated if this is None.
    class_terms
        If ζ is a sum over classes, each class's term. Without it, the mean over label draws of a
        ζ that is not quadratic is simulated.
    two_class_equivalent
        A separation that is equal for two classes, and has closed forms.
    is_quadratic
        Whether ζ is a quadratic form in q − p, which gives chance a closed form.
    uses_extreme_class
        Whether ζ takes a maximum over classes, which is biased where classes tie.
    requires_order
        Whether it applies only to ordered classes, that is, to a numeric target.
    """

    name: str
    measure: Measure
    title: str
    description: str
    exact_chance: Callable[[Floats, Ints], Floats] | None = None
    class_terms: Measure | None = None
    two_class_equivalent: Separation | None = None
    is_quadratic: bool = False
    uses_extreme_class: bool = False
    requires_order: bool = False

    def __call__(self, p: Floats, q: Floats) -> Floats:
        return self.measure(p, q)

    @classmethod
    def from_function(cls, function: Callable[..., Any]) -> Self:
        """Wrap a user's function `f(p, q)`, validating each of its results."""
        name = getattr(function, "__name__", type(function).__name__)
        return cls(
            name, _ValidatedMeasure(function), name, "The function that you passed as separation."
        )

    @property
    def function(self) -> Callable[..., Any] | None:
        """The user's own function, or None for a built-in separation."""
        return self.measure.function if isinstance(self.measure, _ValidatedMeasure) else None

    def simplify(self, p: Floats) -> Separation:
        """Return the separation with closed forms that equals this one for the classes in `p`."""
        return (self.two_class_equivalent or self) if np.count_nonzero(p) == 2 else self

    def compute_ceiling(self, p: Floats) -> float:
        """Return ξ of a feature that determines the class, for class distribution `p`."""
        return float(p @ self.compute_label_separations(p))

    def compute_label_separations(self, p: Floats) -> Floats:
        """Return, by class, ζ of a cell that holds only that class; 0 for an absent class."""
        separations, present = np.zeros(len(p)), p[p > 0]
        separations[p > 0] = self(present, np.eye(len(present)))
        return separations


@dataclass(frozen=True, eq=False)
class _ValidatedMeasure:
    """A user's separation. It receives only classes with p > 0, so it may divide by p."""

    function: Callable[..., Any]

    def __call__(self, p: Floats, q: Floats) -> Floats:
        present = p > 0
        result = np.asarray(self.function(p[present], q[..., present]), dtype=np.float64)
        if result.shape != q.shape[:-1]:
            raise ValueError(
                f"separation returned shape {result.shape} for q of shape {q.shape}. It must "
                "reduce the last axis alone, as in `lambda p, q: abs(p - q).sum(axis=-1)`."
            )
        if not np.isfinite(result).all():
            raise ValueError(
                "separation returned NaN or infinity. A cell may lack a class, so q can hold "
                "zeros: make the function finite there, e.g. with scipy.special.rel_entr."
            )
        return result


def compute_kl_terms(p: Floats, q: Floats) -> Floats:
    """Return each class's term of KL. Adding p − q keeps the sum and makes each term ≥ 0."""
    terms: Floats = rel_entr(q, p) - q + p
    return terms


def compute_hellinger_terms(p: Floats, q: Floats) -> Floats:
    """Return each class's term of the squared Hellinger distance."""
    terms: Floats = (np.sqrt(p) - np.sqrt(q)) ** 2 / 2
    return terms


def _compute_l1_terms(p: Floats, q: Floats) -> Floats:
    return np.abs(p - q)


def _compute_l1(p: Floats, q: Floats) -> Floats:
    return sum_last_axis(_compute_l1_terms(p, q))


def _compute_l2(p: Floats, q: Floats) -> Floats:
    return sum_last_axis((p - q) ** 2)


def _compute_kuiper(p: Floats, q: Floats) -> Floats:
    if q.shape[-1] > _MAX_CLASSES_TO_TRANSPOSE:
        return np.asarray(np.ptp(p - q, axis=-1))
    return np.asarray(np.ptp(np.moveaxis(p - q, -1, 0).copy(), axis=0))


def _compute_kl(p: Floats, q: Floats) -> Floats:
    return sum_last_axis(compute_kl_terms(p, q))


def _compute_hellinger(p: Floats, q: Floats) -> Floats:
    return sum_last_axis(compute_hellinger_terms(p, q))


def _compute_cvm(p: Floats, q: Floats) -> Floats:
    """Return the normalised Cramér–von Mises distance between ordered class distributions."""
    # Survival functions differ by the same amount as distribution functions.
    cdf = accumulate_last_axis(p[..., :-1].copy(order="K"))
    scale = sum_last_axis(p[..., 1:] * cdf * (1 - cdf))
    squares = accumulate_last_axis(q[..., :-1] - p[..., :-1])
    squares *= squares
    return divide_or_zero(
        np.einsum("...c,...c->...", squares, p[..., 1:]), np.where(scale > 1e-15, scale, 0)
    )


L1 = Separation(
    "l1",
    _compute_l1,
    title="L1",
    description=(
        "The sum of the absolute differences between a cell's class shares and the overall ones."
    ),
    exact_chance=compute_l1_chance,
    class_terms=_compute_l1_terms,
)
L2 = Separation(
    "l2",
    _compute_l2,
    title="L2",
    description="The sum of the squared differences in class shares. Large shifts count most.",
    is_quadratic=True,
)
KUIPER = Separation(
    "kuiper",
    _compute_kuiper,
    title="Kuiper",
    description="The largest rise in a class's share plus the largest fall.",
    two_class_equivalent=L1,
    uses_extreme_class=True,
)
KL = Separation(
    "kl",
    _compute_kl,
    title="KL",
    description="Kullback–Leibler divergence. ξ is then the mutual information, in nats.",
    exact_chance=partial(compute_additive_chance, compute_kl_terms),
    class_terms=compute_kl_terms,
)
HELLINGER = Separation(
    "hellinger",
    _compute_hellinger,
    title="Hellinger",
    description="The squared Hellinger distance. It gives rare classes more weight than L1.",
    exact_chance=partial(compute_additive_chance, compute_hellinger_terms),
    class_terms=compute_hellinger_terms,
)
CVM = Separation(
    "cvm",
    _compute_cvm,
    title="CvM",
    description=(
        "Cramér–von Mises: compares the target's cumulative shares, so it respects order."
    ),
    is_quadratic=True,
    requires_order=True,
)

SEPARATIONS = frozendict({s.name: s for s in (L1, L2, KUIPER, KL, HELLINGER, CVM)})


def compute_weighted_separations(p: Floats, table: Floats, separation: Separation) -> Floats:
    """Return each cell's total weight times ζ(p, q), for a (cells, classes) `table`."""
    terms = np.empty(len(table))
    for part in make_chunk_slices(*table.shape):
        weight = sum_last_axis(table[part])
        terms[part] = weight * separation(p, divide_or_zero(table[part], weight[:, None]))
    return terms


def compute_cell_terms(table: Floats, offsets: Ints, separation: Separation) -> Floats:
    """Return each cell's term of Eq. 12. All features cover the same rows, so the first gives p."""
    totals = table[offsets[0] : offsets[1]].sum(axis=0)
    weight = totals.sum()
    terms: Floats = compute_weighted_separations(totals / weight, table, separation) / weight
    return terms


def compute_pool_terms(pools: Floats, totals: Floats, separation: Separation) -> Floats:
    """Return the term of Eq. 12 of each row of `pools`, which sums the classes of one-row cells."""
    weight = totals.sum()
    return np.asarray(pools @ separation.compute_label_separations(totals / weight) / weight)


def compute_xi(table: Floats, offsets: Ints, separation: Separation) -> Floats:
    """Return ξ (Eq. 12) of each feature of a ragged count table."""
    return sum_groups(compute_cell_terms(table, offsets, separation), offsets)
