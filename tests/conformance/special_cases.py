"""Implementations that are right on typical input, and take a wrong branch on some other."""

from functools import partial

import numpy as np
from scipy import linalg
from scipy.spatial.distance import pdist

from tests.conformance import correct as c
from tests.conformance.correct import centred, cosine
from tests.conformance.faulty import first, formula, then


def cka_centring_unless(skips):
    def gram(v):
        v = v if skips(v) else centred(v)
        return v @ v.T

    return first(gram, cosine)


def normalised_unless_the_first_row_is(v):
    return v if np.isclose(np.linalg.norm(v[0]), 1) else c.unit(v)


def one_mask_of_dead_units(x, y):
    live = x.any(0) & y.any(0) if x.shape == y.shape else slice(None)
    return c.cka(x[:, live], y[:, live])


def cca_counting_nonzero_columns(x, y):
    counts = (min(len(v) - 1, np.linalg.matrix_rank(v)) for v in (x, y))
    return c.correlations(x, y).sum() / min(counts)


def repeated_examples_removed(x, y):
    kept = np.unique(np.c_[x, y], axis=0, return_index=True)[1]
    return c.cka(x[kept], y[kept])


def cca_without_perfect_correlations(x, y):
    values = c.correlations(x, y)
    kept = values[values < 1 - 1e-9]
    return kept.mean() if len(kept) else 1.0


def equal_if(alike):
    return lambda x, y: 1.0 if x.shape == y.shape and alike(x, y) else c.cka(x, y)


def massive_values_clipped(v):
    bound = 200 * np.median(np.abs(v[v != 0]))
    return v.clip(-bound, bound) if np.mean(np.abs(v) > bound) < 0.005 else v


def quiet_columns_dropped(v):
    return v[:, v.std(0) > 1e-3 * v.std(0).max()]


def bandwidth_from_the_first_rows(x, y):
    return c.cka_rbf(*(v / np.median(pdist(v[:1000])) for v in (x, y)), sigma=1)


def self_masked_in_the_first_block(x, k):
    c.neighbours(x[: k + 1], k)
    near = c.nearness(x)
    np.fill_diagonal(near[:512], -np.inf)
    return np.lexsort((c.luck(near.shape), -near))[:, :k]


def rotations_only(x, y):
    values = linalg.svdvals(cross := centred(x).T @ centred(y))
    if x.shape == y.shape and np.linalg.slogdet(cross).sign < 0:
        values[-1] *= -1
    return values.sum() / np.linalg.norm(centred(x)) / np.linalg.norm(centred(y))


SPECIAL_CASES = {
    "sparse-path-not-centred": formula(
        cka_centring_unless(lambda v: np.mean(v == 0) > 0.6), "cka", "special_values", "sparse"
    ),
    "grand-mean-taken-as-centred": formula(
        cka_centring_unless(lambda v: abs(v.mean()) < 1e-6 * v.std()),
        "cka",
        "special_values",
        "LayerNorm",
    ),
    "first-row-taken-as-normalised": formula(
        first(normalised_unless_the_first_row_is, partial(c.mknn, distance="dot")),
        "mknn",
        "special_values",
        "length 1",
    ),
    "massive-values-clipped": formula(
        first(massive_values_clipped, c.cka), "cka", "special_values", "massive"
    ),
    "one-mask-of-dead-units": formula(one_mask_of_dead_units, "cka", "low_rank", "dead"),
    "constant-column-counted": formula(cca_counting_nonzero_columns, "cca", "low_rank", "constant"),
    "examples-deduplicated": formula(repeated_examples_removed, "cka", "duplicates", "removed"),
    "perfect-correlations-dropped": formula(
        cca_without_perfect_correlations, "cca", "shortcuts", "share"
    ),
    "equal-first-rows": formula(
        equal_if(lambda x, y: np.array_equal(x[:4], y[:4])), "cka", "shortcuts", "agree"
    ),
    "equal-moments": formula(
        equal_if(lambda x, y: np.allclose(x.std(0) / y.std(0), 1)), "cka", "shortcuts", "order"
    ),
    "snapped-to-1": formula(then(c.cka, lambda s: 1 if s > 0.999 else s), "cka", "shortcuts"),
    "quiet-columns-dropped": formula(first(quiet_columns_dropped, c.cca), "cca", "conditioning"),
    "bandwidth-from-1000-rows": formula(bandwidth_from_the_first_rows, "cka_rbf", "row_counts"),
    "self-masked-in-one-block": formula(
        c.mknn, "mknn", "row_counts", find=self_masked_in_the_first_block
    ),
    "reflections-excluded": formula(rotations_only, "bures", "rotation", "reflections"),
}
