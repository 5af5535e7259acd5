"""A small decoder-only transformer with random weights, one for each replicate."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from repcheck.verification import Stream, simulator
from simulations.geometry.matrices import invertible, largest, orthogonal, relative_change

WORDS, TOKENS, HEADS = 12, 8, 2


@dataclass(frozen=True)
class Reader:
    """A matrix that reads the residual stream, behind an RMS normalisation with these gains."""

    gains: Tensor
    matrix: Tensor

    def __call__(self, residual: Tensor, normalise: bool) -> Tensor:
        if normalise:
            residual = residual * (residual.square().mean(dim=-1, keepdim=True) + 1e-6).rsqrt()
        return residual * self.gains @ self.matrix

    def folded(self) -> Tensor:
        return self.gains.mT * self.matrix


@dataclass(frozen=True)
class Block:
    attention_in: Reader
    attention_out: Tensor
    mlp_in: Reader
    mlp_out: Tensor


@dataclass(frozen=True)
class Transformer:
    """Vectors are rows, and every weight has a leading axis of replicates."""

    embedding: Tensor
    positions: Tensor
    blocks: list[Block]
    unembedding: Reader

    def log_probabilities(self, tokens: Tensor, normalise: bool = True) -> Tensor:
        residual = self.embedding.take_along_dim(tokens[..., None], dim=1) + self.positions
        future = torch.ones(TOKENS, TOKENS, dtype=torch.bool, device=tokens.device).triu(1)
        for block in self.blocks:
            queries, keys, values = _heads(block.attention_in(residual, normalise))
            scores = queries @ keys.mT / math.sqrt(keys.shape[-1])
            attended = scores.masked_fill(future, -math.inf).softmax(dim=-1) @ values
            residual = residual + attended.transpose(1, 2).flatten(2) @ block.attention_out
            residual = residual + functional.gelu(block.mlp_in(residual, normalise)) @ block.mlp_out
        return self.unembedding(residual, normalise).log_softmax(dim=-1)

    def circuits(self) -> Tensor:
        """Every head's query-key and output-value tables, from token to token."""
        tables = []
        for block in self.blocks:
            queries, keys, values = _heads(self.embedding @ block.attention_in.folded())
            outputs = (block.attention_out @ self.unembedding.folded()).unflatten(1, (HEADS, -1))
            tables += [queries @ keys.mT, values @ outputs]
        return torch.cat(tables, dim=1)

    def with_stream_mapped(self, a: Tensor) -> "Transformer":
        """Gains folded into the readers; then all that writes gets A, and all that reads A⁻¹."""

        def reader(old: Reader) -> Reader:
            return Reader(torch.ones_like(old.gains), torch.linalg.inv(a) @ old.folded())

        blocks = [
            Block(reader(b.attention_in), b.attention_out @ a, reader(b.mlp_in), b.mlp_out @ a)
            for b in self.blocks
        ]
        return Transformer(self.embedding @ a, self.positions @ a, blocks, reader(self.unembedding))

    def with_neurons_rotated(self, q: Tensor) -> "Transformer":
        blocks = [
            replace(b, mlp_in=Reader(b.mlp_in.gains, b.mlp_in.matrix @ q), mlp_out=q.mT @ b.mlp_out)
            for b in self.blocks
        ]
        return replace(self, blocks=blocks)


def _heads(projected: Tensor) -> Tensor:
    """Queries, keys and values, each (count, heads, tokens, head width)."""
    return projected.unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)


def random_transformer(stream: Stream, count: int, d: int, layers: int) -> Transformer:
    def weights(rows: int, columns: int) -> Tensor:
        return stream.normal(count, rows, columns) / math.sqrt(2 * rows)

    def reader(columns: int) -> Reader:
        return Reader(0.5 + stream.uniform(count, 1, d), weights(d, columns))

    blocks = [
        Block(reader(3 * d), weights(d, d), reader(2 * d), weights(2 * d, d)) for _ in range(layers)
    ]
    embedding, positions = (stream.normal(count, rows, d) / 2 for rows in (WORDS, TOKENS))
    return Transformer(embedding, positions, blocks, reader(WORDS))


@simulator(size=lambda d, layers: 32 * layers * d * d)
def transformer_changes(count: int, stream: Stream, *, d: int, layers: int) -> dict[str, Tensor]:
    model = random_transformer(stream, count, d, layers)
    tokens = stream.integers(WORDS, count, TOKENS)
    rotated = model.with_stream_mapped(orthogonal(stream, count, d))
    stretched = model.with_stream_mapped(invertible(stream, count, d, 3))

    def output_change(other: Transformer, normalise: bool = True) -> Tensor:
        before, after = (m.log_probabilities(tokens, normalise) for m in (model, other))
        return largest(after - before)

    return {
        "outputs": output_change(rotated),
        "circuits": relative_change(rotated.circuits(), model.circuits()),
        "stretched": output_change(stretched),
        "stretched_unnormalised": output_change(stretched, normalise=False),
        "neurons": output_change(model.with_neurons_rotated(orthogonal(stream, count, 2 * d))),
    }
