"""One-line faults that real implementations have had, as edits to this library."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Fault:
    """`right` becomes `wrong` in the library's `file`. The claim `suspect` is tried first."""

    name: str
    file: str
    right: str
    wrong: str
    suspect: str

    def planted(self, library: Path) -> str:
        """The file's text with the fault in it."""
        source = (library / self.file).read_text(encoding="utf-8")
        if (count := source.count(self.right)) != 1:
            raise ValueError(f"{self.file} holds `{self.right}` {count} times, not once")
        return source.replace(self.right, self.wrong)


NEIGHBOUR_FAULTS = [
    Fault(
        "ties broken by row index",
        "metrics/graphs.py",
        "self.layer.ties.random(int(drawn.sum()))",
        "(0.5 / (1 + candidates[drawn].double())).cpu().numpy()",
        "knn-set-uniform",
    ),
    Fault(
        "a row kept as its own neighbour",
        "metrics/neighbour.py",
        "return Search(layer, self.distance).nearest(self.k)",
        "g = Search(layer, self.distance).nearest(self.k); "
        "g.neighbours[..., -1] = torch.arange(g.neighbours.shape[1]); return g",
        "mknn-null-mean",
    ),
    Fault(
        "overlap divided by the wrong count",
        "metrics/neighbour.py",
        "shared / (orders.shape[2] * self.k)",
        "shared / ((orders.shape[2] - 1) * self.k)",
        "mknn-null-mean",
    ),
    Fault(
        "k off by one",
        "metrics/neighbour.py",
        "Search(layer, self.distance).nearest(self.k)",
        "Search(layer, self.distance).nearest(max(1, self.k - 1))",
        "mknn-overlap-law",
    ),
    Fault(
        "dot product where cosine is claimed",
        "metrics/neighbour.py",
        "Search(layer, self.distance)",
        'Search(layer, self.distance.replace("cosine", "dot"))',
        "permutation-variance",
    ),
    Fault(
        "mKNN's distance option ignored",
        "metrics/neighbour.py",
        "Search(layer, self.distance)",
        'Search(layer, "cosine")',
        "permutation-variance",
    ),
    Fault(
        "cycle-kNN with its two sides swapped",
        "metrics/neighbour.py",
        "count_shared(_neighbours(xs), _neighbours(ys), orders, True)",
        "count_shared(_neighbours(ys), _neighbours(xs), orders.argsort(2).int(), True).mT",
        "cycle-knn-null-mean",
    ),
    Fault(
        "CKNNA without its root",
        "metrics/neighbour.py",
        "cosines / own.sqrt()[items]",
        "cosines / own[items]",
        "relabelling-is-exact",
    ),
]

KERNEL_FAULTS = [
    Fault(
        "CKA without centring",
        "metrics/kernel.py",
        "Features(layer.centred(layer.dtype)[0])",
        "Features(layer.values.to(layer.dtype))",
        "rv-equals-cka",
    ),
    Fault(
        "CKA centred along the wrong axis",
        "metrics/kernel.py",
        "Features(layer.centred(layer.dtype)[0])",
        "Features((layer.values - layer.values.mean(2, keepdim=True)).to(layer.dtype))",
        "rv-equals-cka",
    ),
    Fault(
        "epsilon in CKA's denominator",
        "metrics/alignment.py",
        "right[:, None, None, :])",
        "right[:, None, None, :] + 1e-8)",
        "rv-equals-cka",
    ),
    Fault(
        "unequal widths cut to the narrower",
        "calibration/batch.py",
        "Layer.of(v, label,",
        "Layer.of(v[..., : min(s[2] for s in shapes)].contiguous(), label,",
        "rv-equals-cka",
    ),
    Fault(
        "unbiased CKA and RSA clamped at 0",
        "metrics/alignment.py",
        ".clamp_(-1, 1)",
        ".clamp_(0, 1)",
        "cka-permutation-mean",
    ),
    Fault(
        "diagonal removed by broadcasting",
        "metrics/kernel.py",
        "diagonal.zero_()\n    before,",
        "matrix -= diagonal[:, None].clone()\n    before,",
        "hsic-unbiased",
    ),
    Fault(
        "unbiased CKA computed as the biased one",
        "metrics/kernel.py",
        "return matrix.to(layer.dtype)",
        "return gram(layer.centred(layer.dtype)[0])",
        "cka-permutation-mean",
    ),
    Fault(
        "RBF kernel left uncentred",
        "metrics/kernel.py",
        "double_centred(squares.mul_(-rate[:, None, None]).expm1_())",
        "squares.mul_(-rate[:, None, None]).exp_()",
        "cka-permutation-mean",
    ),
    Fault(
        "RBF bandwidth from squared distances",
        "metrics/kernel.py",
        ".double().sqrt().mean(1)",
        ".double().mean(1)",
        "cka-permutation-mean",
    ),
    Fault(
        "distance correlation without its root",
        "metrics/geometric.py",
        ".clamp_(min=0).sqrt_()",
        ".clamp_(min=0)",
        "cka-permutation-mean",
    ),
    Fault(
        "RSA's ties ranked by position",
        "metrics/geometric.py",
        "centred_ranks(values, _TIED * high)",
        "values.argsort(stable=True).argsort().double() - (values.shape[1] - 1) / 2",
        "p-value-level",
    ),
]

SUBSPACE_FAULTS = [
    Fault(
        "CCA divided by the wrong count",
        "metrics/subspace.py",
        "(forced + sums) / min(",
        "(forced + sums) / max(",
        "cca-null-energy",
    ),
    Fault(
        "CCA without centring",
        "metrics/subspace.py",
        "return span(layer, centred_columns(layer))",
        "return span(layer, layer.values.double())",
        "cca-null-energy",
    ),
    Fault(
        "SVCCA keeping one component",
        "metrics/subspace.py",
        "principal_components(layer, self.components)",
        "principal_components(layer, 1)",
        "svcca-width-insensitive",
    ),
    Fault(
        "PWCCA's weights not normalised",
        "metrics/subspace.py",
        "(weights * correlations).sum(1) / weights.sum(1)",
        "(weights * correlations).sum(1)",
        "cca-null-energy",
    ),
    Fault(
        "Procrustes without its root",
        "metrics/shape.py",
        "squares.clamp_(min=0).sqrt_()",
        "squares.clamp_(min=0)",
        "cka-permutation-mean",
    ),
]

CALIBRATION_FAULTS = [
    Fault(
        "no add-one",
        "calibration/rank_rule.py",
        "reached / values.shape[-1]",
        "(reached - 1) / (values.shape[-1] - 1)",
        "p-value-level",
    ),
    Fault(
        "> in place of ≥",
        "calibration/rank_rule.py",
        "values[..., 1:] >= observed",
        "values[..., 1:] > observed",
        "p-value-level",
    ),
    Fault(
        "rounding taken for a difference",
        "calibration/rank_rule.py",
        "<= tolerance * np.maximum(1, np.abs(observed))",
        "<= 0",
        "p-value-level",
    ),
    Fault(
        "a tie tolerance 100 times too wide",
        "calibration/rank_rule.py",
        "float(np.finfo(np.float32).eps)",
        "100 * float(np.finfo(np.float32).eps)",
        "calibration-power",
    ),
    Fault(
        "an interpolated quantile as threshold",
        "calibration/rank_rule.py",
        "np.partition(values, place, axis=-1)[..., place]",
        "np.quantile(null, 1 - alpha, axis=-1)",
        "p-value-level",
    ),
    Fault(
        "the threshold's rank worked out in floats",
        "calibration/rank_rule.py",
        "(1 - exact_level(alpha)) * (draws + 1)",
        "(1 - alpha) * (draws + 1)",
        "p-value-level",
    ),
    Fault(
        "one tie-breaking stream shared by X and Y",
        "calibration/permutations.py",
        "X_TIES, Y_TIES, MODEL_TIES = range(4)",
        "X_TIES, Y_TIES, MODEL_TIES = 0, 1, 1, 2",
        "mknn-null-mean",
    ),
    Fault(
        "one permutation repeated for every draw",
        "calibration/permutations.py",
        "keys.T.ravel()",
        "keys[-1].repeat(len(keys))",
        "depth-confounder",
    ),
    Fault(
        "the identity enumerated twice",
        "calibration/permutations.py",
        "return Plan(size - 1, True, in_turn)",
        "return Plan(size, True, in_turn)",
        "permutation-variance",
    ),
    Fault(
        "groups ignored",
        "calibration/permutations.py",
        "Group.of(n, groups, shuffle)",
        'Group.of(n, None, "within")',
        "grouped-rows",
    ),
    Fault(
        "a fresh permutation for each layer",
        "calibration/scoring.py",
        "metric.score(xs, ys, orders)",
        "torch.cat([metric.score(xs, [y], torch.cat([orders[:, :1], orders[:, 1:].roll(j, 1)], 1)) "
        "for j, y in enumerate(ys)], 3)",
        "aggregate-level",
    ),
    Fault(
        "π⁻¹ in place of π",
        "calibration/scoring.py",
        "metric.score(xs, ys, orders)",
        "metric.score(xs, ys, orders.argsort(2).int())",
        "relabelling-is-exact",
    ),
    Fault(
        "the best cell calibrated alone",
        "calibration/aggregates.py",
        '"max": lambda grids, *_: grids.max(_CELLS)',
        '"max": lambda grids, *_: np.take_along_axis(c := grids.reshape(*grids.shape[:-2], -1), '
        "c[..., :1, :].argmax(-1, keepdims=True), -1)[..., 0]",
        "depth-confounder",
    ),
    Fault(
        "cells tested without the family-wise maximum",
        "calibration/aggregates.py",
        "z.max(_CELLS)[..., None, None, :]",
        "np.moveaxis(z, -3, -1)",
        "aggregate-level",
    ),
    Fault(
        "a zero-variance cell standardised",
        "calibration/aggregates.py",
        "flat = deviation[..., None, :, :] == 0",
        "flat = deviation[..., None, :, :] < 0",
        "aggregate-level",
    ),
]

FAULTS = [*NEIGHBOUR_FAULTS, *KERNEL_FAULTS, *SUBSPACE_FAULTS, *CALIBRATION_FAULTS]
