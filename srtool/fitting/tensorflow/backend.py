"""Fit a batch in one compiled call, and keep the rows on the device between calls."""

import threading
import weakref
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from srtool.fitting.backend import Data, Schedule
from srtool.fitting.tape import Batch
from srtool.fitting.tensorflow.control import put, repeat
from srtool.fitting.tensorflow.optimisers import Plan, gradient_descent, levenberg_marquardt
from srtool.fitting.tensorflow.program import (
    FIRST_COLUMN,
    ONES,
    ROOT_WEIGHTS,
    TARGET,
    Layout,
    Page,
    Program,
    bucket,
)
from srtool.fitting.tensorflow.sweep import Table, Work

Tensor: TypeAlias = tf.Tensor


@tf.function(jit_compile=True, autograph=False)
def fit_pages(
    pages: Page, count: Tensor, table: Table, plan: Plan, curvature: bool, loads: int | None
) -> tuple[Tensor, Tensor]:
    """The values and losses of the first `count` pages. It is traced once for each shape.

    `loads` is given for a fixed layout, whose other counts are then the padded ones.
    """
    optimise = levenberg_marquardt if curvature else gradient_descent

    def fit_page(number: Tensor, state: tuple[Tensor, Tensor, Work]) -> tuple[Tensor, Tensor, Work]:
        page = Page(*(tf.gather(array, number) for array in pages))
        if loads:
            page = page._replace(loads=loads, blocks=page.kind.shape[0], uses=page.edge.shape[1])
        values, losses, work = optimise(page, table, plan, state[2])
        return (
            put(state[0], values[None], number, 0, 0),
            put(state[1], losses[None], number, 0),
            work,
        )

    start = (pages.start, tf.zeros(pages.root.shape, tf.float64), Work.of(pages, table))
    return repeat(0, count, fit_page, start)[:2]


class TensorFlowBackend:
    """`device` is for people, and `placement` is TensorFlow's name for it."""

    def __init__(self, device: str, placement: str, layout: Layout) -> None:
        self.device = device
        self._placement = placement
        self._layout = layout
        self._tables: weakref.WeakKeyDictionary[Data, dict[tuple[Layout, bool], Table]]
        self._tables = weakref.WeakKeyDictionary()
        self._graphs: dict[tuple, Any] = {}
        self._lock = threading.Lock()

    @property
    def traces(self) -> int:
        """How many graphs this back end has needed: one for each optimiser family and shape."""
        return len(self._graphs)

    def fit(self, batch: Batch, data: Data, schedule: Schedule) -> np.ndarray:
        losses = np.empty(len(batch))
        if not len(batch):
            return losses
        curvature = schedule.optimiser == "lm"
        layout = self._layout.suited_to(len(batch), len(data.response))
        # Room for more constants costs a gradient little, but a curvature its square.
        program = Program(batch, layout, least_uses=32 if curvature else 64)
        with tf.device(self._placement):
            plan = Plan(
                tf.constant(schedule.steps, tf.int32),
                tf.constant(schedule.tolerance, tf.float64),
                tf.constant(schedule.learning_rate, tf.float64),
                tf.constant(schedule.optimiser == "adam"),
            )
            pages, count = Page(*map(tf.constant, program.pages)), tf.constant(program.count)
            table = self._table(data, layout, schedule.precise)
            loads = int(program.pages.loads[0]) if layout.fixed else None
            arguments = (pages, count, table, plan, curvature, loads)
            values, found = self._graph(*arguments)(*arguments)
        values = np.take_along_axis(values.numpy(), program.pages.leader, axis=2)
        batch.nodes["value"][program.node[program.node >= 0]] = values[program.node >= 0]
        losses[program.tape[program.tape >= 0]] = found.numpy()[program.tape >= 0]
        return losses

    def _graph(self, pages: Page, count: Tensor, table: Table, plan: Plan, *static: Any) -> Any:
        # Calling `fit_pages` itself would log a warning when a few shapes come in quick succession.
        key = (
            *static,
            table.chunks if table.fixed else None,
            table.tiles.dtype,
            *table.tiles.shape,
            *pages.kind.shape,
            *pages.edge.shape,
        )
        with self._lock:
            if key not in self._graphs:
                self._graphs[key] = fit_pages.get_concrete_function(
                    pages, count, table, plan, *static
                )
            return self._graphs[key]

    def _table(self, data: Data, layout: Layout, precise: bool) -> Table:
        with self._lock:
            tables = self._tables.setdefault(data, {})
            if (key := (layout, precise)) not in tables:
                tables[key] = _upload(data, layout, np.float64 if precise else np.float32)
            return tables[key]


def _upload(data: Data, layout: Layout, dtype: type) -> Table:
    """Cut the rows into chunks. The last is filled with copies of a row, at no weight."""
    rows, height = len(data.response), FIRST_COLUMN + len(data.columns)
    width = min(layout.rows, bucket(rows, 256, 4))
    chunks = -(-rows // width)
    tiles: np.ndarray = np.zeros((bucket(height * chunks, 2**20 // width, 2), width), dtype)
    table = tiles[: height * chunks].reshape(height, -1)
    with np.errstate(over="ignore"):
        table[ONES], table[TARGET, :rows], table[FIRST_COLUMN:, :rows] = (
            1,
            data.response,
            data.columns,
        )
        table[:, rows:] = table[:, :1]
        table[ROOT_WEIGHTS, :rows] = data.root_weights
    return Table(
        tf.constant(tiles),
        chunks if layout.fixed else tf.constant(chunks),
        tf.constant(rows, tf.float64),
    )
