"""One pass of a page over the rows, a chunk at a time: losses, gradients and curvatures.

The forward pass stores each result and its slopes. A result has one reader, so the backward pass
only gathers: its *adjoint*, the output's sensitivity to it, is its reader's times one slope.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import tensorflow as tf

from srtool.fitting.tensorflow.control import branch, put, repeat
from srtool.fitting.tensorflow.operations import KINDS
from srtool.fitting.tensorflow.program import ROOT_WEIGHTS, TARGET, Page

Tensor: TypeAlias = tf.Tensor


class Table(NamedTuple):
    """Chunk `c` of the table's row `r` is `tiles[r · chunks + c]`. `rows` counts the data's."""

    tiles: Tensor
    chunks: Tensor | int
    rows: Tensor

    @property
    def fixed(self) -> bool:
        return isinstance(self.chunks, int)


class Work(NamedTuple):
    """Buffers that every pass reuses. Their size does not grow with the number of chunks."""

    results: Tensor
    slopes: Tensor
    adjoints: Tensor

    @classmethod
    def of(cls, pages: Page, table: Table) -> "Work":
        _, blocks, lanes = pages.parent.shape
        rows, dtype = table.tiles.shape[1], table.tiles.dtype
        return cls(*(tf.ones((sides * blocks * lanes, rows), dtype) for sides in (1, 2, 1)))


class Sums(NamedTuple):
    """With weighted residual r and Jacobian J in the leaders: the loss, Jᵀr - P·values, and JᵀJ."""

    loss: Tensor
    downhill: Tensor
    gram: Tensor


def _reader(edge: Tensor, lanes: int) -> Tensor:
    return edge // (2 * lanes) * lanes + edge % lanes


def _evaluate(page: Page, scales: Tensor, load: Callable, work: Work, fixed: bool) -> Work:
    lanes = page.parent.shape[1]
    left, right = tf.unstack(page.source, axis=1)
    left_scale, right_scale = tf.unstack(scales[..., None], axis=1)
    reader, parent_scale = (
        _reader(page.parent, lanes),
        tf.gather(tf.reshape(scales, [-1]), page.parent),
    )

    def load_block(block: Tensor, results: Tensor) -> Tensor:
        return put(results, load(tf.gather(left, block)), block * lanes, 0)

    def forward(block: Tensor, buffers: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        results, slopes = buffers
        u = tf.gather(results, tf.gather(left, block)) * tf.gather(left_scale, block)
        v = tf.gather(results, tf.gather(right, block)) * tf.gather(right_scale, block)
        branches = [partial(kind, u, v) for kind in KINDS]
        result, by_u, by_v = branch(tf.gather(page.kind, block), branches, fixed)
        slopes = put(slopes, by_u, 2 * block * lanes, 0)
        slopes = put(slopes, by_v, (2 * block + 1) * lanes, 0)
        return put(results, result, block * lanes, 0), slopes

    results = repeat(0, page.loads, load_block, work.results)
    results, slopes = repeat(page.loads, page.blocks, forward, (results, work.slopes))

    def backward(done: Tensor, adjoints: Tensor) -> Tensor:
        block = page.blocks - 1 - done
        adjoint = tf.gather(adjoints, tf.gather(reader, block))
        adjoint *= tf.gather(slopes, tf.gather(page.parent, block))
        return put(adjoints, adjoint * tf.gather(parent_scale, block)[:, None], block * lanes, 0)

    return Work(results, slopes, repeat(0, page.blocks - page.loads, backward, work.adjoints))


def sweep(
    page: Page, table: Table, values: Tensor, work: Work, curvature: bool
) -> tuple[Sums, Work]:
    """The sums at `values` (tapes × uses), in float64. Without `curvature` the gram is 0.

    What they hold for padded uses means nothing.
    """
    dtype = table.tiles.dtype
    (tapes, uses), rows = values.shape, table.tiles.shape[1]
    fitted = tf.gather(tf.reshape(values, [-1]), tf.maximum(page.use_at, 0))
    scales = tf.cast(tf.where(page.use_at < 0, page.frozen, fitted), dtype)
    edges = tf.transpose(page.edge)
    readers = _reader(edges, page.parent.shape[1])
    sources = tf.gather(tf.reshape(page.source, [-1]), edges)

    def add_chunk(chunk: Tensor, state: tuple[Sums, Work]) -> tuple[Sums, Work]:
        def load(row: Any) -> Tensor:
            return tf.gather(table.tiles, row * table.chunks + chunk)

        sums, work = state[0], _evaluate(page, scales, load, state[1], table.fixed)
        output = tf.gather(work.results, page.root)
        weights = load(ROOT_WEIGHTS)
        residual = weights * (load(TARGET) - output)
        loss = tf.reduce_sum(tf.cast(residual, tf.float64) ** 2, 1)

        def jacobian_row(use: Tensor) -> Tensor:
            part = tf.gather(work.adjoints, tf.gather(readers, use)) * weights
            part *= tf.gather(work.slopes, tf.gather(edges, use))
            part *= tf.gather(work.results, tf.gather(sources, use))
            # A kink such as sqrt(0) gives no direction; it must not spoil the other rows.
            return tf.where(tf.math.is_finite(part), part, 0.0)

        if curvature:
            jacobian = repeat(
                0,
                page.uses,
                lambda use, old: put(old, jacobian_row(use)[:, None], 0, use, 0),
                tf.zeros((tapes, uses, rows), dtype),
            )
            downhill = tf.linalg.matvec(jacobian, residual)
            gram = sums.gram + tf.cast(tf.matmul(jacobian, jacobian, transpose_b=True), tf.float64)
        else:
            downhill = repeat(
                0,
                page.uses,
                lambda use, old: put(
                    old, tf.reduce_sum(jacobian_row(use) * residual, 1, keepdims=True), 0, use
                ),
                tf.zeros((tapes, uses), dtype),
            )
            gram = sums.gram
        return Sums(sums.loss + loss, sums.downhill + tf.cast(downhill, tf.float64), gram), work

    shapes = ((tapes,), (tapes, uses), (tapes, uses, uses) if curvature else ())
    zeros = Sums(*(tf.zeros(shape, tf.float64) for shape in shapes))
    (loss, downhill, gram), work = repeat(0, table.chunks, add_chunk, (zeros, work))

    def join_ties() -> tuple[Tensor, Tensor]:
        leads = tf.one_hot(page.leader, uses, dtype=tf.float64)
        joined = tf.matmul(leads, tf.matmul(gram, leads), transpose_a=True) if curvature else gram
        return tf.linalg.matvec(leads, downhill, transpose_a=True), joined

    downhill, gram = branch(page.tied, [lambda: (downhill, gram), join_ties], table.fixed)
    downhill -= page.penalty * values
    loss += tf.reduce_sum(page.penalty * values**2, 1)
    return Sums(tf.where(loss < float("inf"), loss, float("inf")), downhill, gram), work
