"""Which permutations make the null. All of them are drawn here."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ..kernels.shuffles import shuffle_segments
from .inputs import on_host
from .rank_rule import fewest_permutations

RandomLike = int | np.random.Generator | np.random.SeedSequence | np.random.BitGenerator | None

PERMUTATION_STREAM, X_TIES, Y_TIES, MODEL_TIES = range(4)


def seed_from(rng: RandomLike) -> int:
    """The whole number that repeats a run: `rng` itself, or one drawn from it."""
    try:
        if isinstance(rng, Integral) and rng >= 0:
            return int(rng)
        return int(np.random.default_rng(rng).integers(2**53))  # Exact in any JSON reader.
    except (TypeError, ValueError):
        raise ValueError(
            f"rng must be None, a non-negative whole number or a numpy Generator, not {rng!r}"
        ) from None


@dataclass(frozen=True)
class Group:
    """The allowed permutations: those of some units, each within its own segment."""

    bounds: np.ndarray
    members: np.ndarray | None  # The rows of each unit; None where unit i is row i.

    @classmethod
    def of(cls, n: int, groups: Any, shuffle: str) -> "Group":
        if shuffle not in ("within", "blocks"):
            raise ValueError(f"shuffle must be 'within' or 'blocks', not {shuffle!r}")
        if groups is None:
            if shuffle == "blocks":
                raise ValueError("shuffle='blocks' exchanges whole groups, so it needs groups")
            return cls(np.array([0, n]), None)
        codes = _group_codes(groups, n)
        sizes, rows = np.bincount(codes), np.argsort(codes, kind="stable").astype(np.int32)
        if shuffle == "within":
            return cls(np.append(0, sizes.cumsum()), rows[:, None])
        if sizes.min() != sizes.max():
            raise ValueError(
                f"shuffle='blocks' needs groups of equal size, and these have {sizes.min()} to "
                f"{sizes.max()} rows: use shuffle='within', or trim them"
            )
        return cls(np.array([0, len(sizes)]), rows.reshape(len(sizes), -1))

    def has_at_most(self, limit: int) -> bool:
        size = 1
        for length in np.diff(self.bounds).tolist():
            size *= math.factorial(min(length, 30))
            if size > limit:
                return False
        return True

    def draw(self, keys: np.ndarray) -> np.ndarray:
        return self._of_rows(shuffle_segments(keys, self.bounds))

    def all_but_identity(self) -> np.ndarray:
        segments = itertools.pairwise(self.bounds.tolist())
        choices = itertools.product(*(itertools.permutations(range(*ends)) for ends in segments))
        units = np.array([list(itertools.chain(*choice)) for choice in choices], np.int32)
        return self._of_rows(units)[1:]

    def _of_rows(self, units: np.ndarray) -> np.ndarray:
        if self.members is None:
            return units
        return self.members[units].reshape(len(units), -1).take(np.argsort(self.members.ravel()), 1)


def _group_codes(groups: Any, n: int) -> np.ndarray:
    """Number the labels by first appearance, so that their names do not affect the draws."""
    labels = np.asarray(on_host(groups), dtype=object)
    if labels.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"groups needs one label for each of {n} rows, and has shape {labels.shape}"
        )
    codes: dict[object, int] = {}
    numbered = np.array([codes.setdefault(label, len(codes)) for label in labels.ravel().tolist()])
    for label, code in codes.items():
        # NaN and pandas' missing values are the labels that do not equal themselves.
        if label is None or not isinstance(same := label == label, bool | np.bool_) or not same:
            raise ValueError(f"groups has no label at row {np.argmax(numbered == code)}")
    return numbered


@dataclass(frozen=True)
class Plan:
    """The identity and then `count` orders. `orders(part)` makes (sets, len(part), n) of them."""

    count: int
    exact: bool
    orders: Callable[[slice], np.ndarray]

    @classmethod
    def listed(cls, null: np.ndarray, sets: int, exact: bool = False) -> "Plan":
        """From the null's orders: (K, n) for all data sets, or (sets, K, n)."""
        orders = np.insert(null.astype(np.int32), 0, np.arange(null.shape[-1]), axis=-2)
        orders = np.broadcast_to(orders, (sets, *orders.shape[-2:]))
        return cls(null.shape[-2], exact, lambda part: orders[:, part].copy())


def no_permutations(n: int, sets: int = 1) -> Plan:
    return Plan.listed(np.empty((0, n)), sets)


def plan_permutations(
    n: int, permutations: Any, groups: Any, shuffle: str, seed: int, sets: int = 1
) -> Plan:
    group = Group.of(n, groups, shuffle)
    if not isinstance(permutations, Integral):
        if groups is not None:
            raise ValueError("give an array of permutations or groups, not both")
        return Plan.listed(_checked_orders(permutations, n, sets), sets)
    count = int(permutations)
    if count < 1:
        raise ValueError(f"permutations must be at least 1, not {permutations!r}")
    if group.has_at_most(count + 1):
        return Plan.listed(group.all_but_identity(), sets, exact=True)
    stream = np.random.SeedSequence(seed, spawn_key=(PERMUTATION_STREAM,))

    def orders(part: slice) -> np.ndarray:
        # One key per draw, so that a draw does not depend on how the work is split.
        keys = (
            np.random.PCG64(stream)
            .advance(part.start * sets)
            .random_raw((part.stop - part.start, sets))
        )
        drawn = group.draw(keys.T.ravel()).reshape(sets, -1, n)
        if part.start == 0:
            drawn[:, 0] = np.arange(n)
        return drawn

    return Plan(count, False, orders)


def _checked_orders(permutations: Any, n: int, sets: int) -> np.ndarray:
    orders = np.asarray(on_host(permutations))
    if (
        orders.dtype.kind not in "iu"
        or orders.shape[:-2] not in ((), (sets,))
        or (orders.ndim < 2 or orders.shape[-1] != n)
    ):
        given = f"{orders.dtype} of shape {orders.shape}" if orders.ndim else repr(permutations)
        raise ValueError(
            f"permutations must be a whole number or a (K, {n}) array of them, not {given}"
        )
    wrong = np.argwhere((np.sort(orders) != np.arange(n)).any(-1))
    if len(wrong):
        raise ValueError(f"row {wrong[0, -1]} of permutations is not a permutation of 0 … {n - 1}")
    return orders


def require_power(plan: Plan, alpha: float) -> None:
    needed = fewest_permutations(alpha)
    if plan.count < needed:
        cause = (
            f"these rows and groups allow only {plan.count} permutations besides the identity"
            if plan.exact
            else f"permutations = {plan.count} is too few"
        )
        raise ValueError(f"{cause}: p can reach alpha = {alpha} only with at least {needed}")
