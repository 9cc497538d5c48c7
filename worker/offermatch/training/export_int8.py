"""The CPU graph with its layers' matrix products in INT8."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from offermatch.models.shape import NetworkShape
from offermatch.training.export_fused import CpuGraph
from offermatch.training.export_graph import FLOAT
from offermatch.training.export_weights import StoredWeight, damping_for, quantise_matrix

_SMALLEST_PEAK = 1e-6


class Int8Graph(CpuGraph):
    """Holds its own weights but the word table. No pair's scales depend on another pair."""

    def __init__(
        self,
        shape: NetworkShape,
        weights: Mapping[str, StoredWeight],
        peaks: Mapping[str, NDArray[np.float32]],
    ) -> None:
        """`peaks` holds, for each matrix of a layer, the largest value seen in each input."""
        super().__init__(shape, weights)
        self._peaks = peaks
        self._projected: dict[str, list[str]] = {}

    def score_batch(self) -> str:
        """Until the first attention, a token's states depend on that token alone.

        So each distinct token of a batch gets that far once, and an offer once for all its
        candidates. Tags that say what overlaps, which come with features, leave little to share.
        """
        if self.shape.features or self.shape.layers == 1:
            return super().score_batch()
        tokens = self.op("Cast", "tokens", to=TensorProto.INT64)
        distinct, _, places = self.ops("Unique", 3, tokens, axis=0, sorted=0)
        embedded = self.embed(self.columns(distinct))
        shared = [embedded, *self.project_each_token("layers.0.", embedded)]

        def embed_pair() -> str:
            rows = self.op("Slice", places, "start", "end")
            hidden, *projected = (self.op("Gather", each, rows, axis=1) for each in shared)
            self._projected[hidden] = projected
            return hidden

        return self.score_each(embed_pair)

    def project(self, layer: str, hidden: str) -> list[str]:
        if hidden in self._projected:
            return self._projected[hidden]
        hidden, parts = self.projections(layer, hidden)
        levels, scale, zero = self.ops("DynamicQuantizeLinear", 3, hidden)
        return [self.multiply(levels, scale, zero, matrix, bias) for matrix, bias in parts]

    def project_each_token(self, layer: str, hidden: str) -> list[str]:
        """Give each token a scale of its own, since the tokens come from several pairs."""
        hidden, parts = self.projections(layer, hidden)
        peaks = self.op("ReduceMax", self.op("Abs", hidden), self.constant([2]))
        scales = self.op(
            "Div", self.op("Add", peaks, self.number(_SMALLEST_PEAK)), self.number(127)
        )
        one, zero = self.number(1), self.constant(128, np.uint8)
        levels = self.op("QuantizeLinear", self.op("Div", hidden, scales), one, zero)
        return [
            self.op("Add", self.op("Mul", self.multiply(levels, one, zero, matrix), scales), bias)
            for matrix, bias in parts
        ]

    def projections(self, layer: str, hidden: str) -> tuple[str, list[tuple[NDArray[Any], str]]]:
        """Return the damped input, and the query's, key's and value's matrix and bias."""
        halves = [self.weights[f"{layer}{name}.matrix"].values for name in ("query", "key_value")]
        hidden, matrix = self.damped(layer + "query", hidden, np.hstack(halves))
        biases = self.ops("Split", 3, self.joint_weight(layer, "bias"), num_outputs=3)
        return hidden, list(zip(np.hsplit(matrix, 3), biases, strict=True))

    def multiply(
        self, levels: str, scale: str, zero: str, matrix: NDArray[Any], bias: str = ""
    ) -> str:
        weights, scales = self.quantised(matrix)
        return self.fused("MatMulIntegerToFloat", levels, weights, scale, scales, zero, "", bias)

    def linear(self, name: str, hidden: str) -> str:
        if not name.startswith("layers."):
            return super().linear(name, hidden)
        hidden, matrix = self.damped(name, hidden, self.weights[f"{name}.matrix"].values)
        bias = self.weight(f"{name}.bias")
        return self.fused("DynamicQuantizeMatMul", hidden, *self.quantised(matrix), "", bias)

    def damped(self, name: str, hidden: str, matrix: NDArray[Any]) -> tuple[str, NDArray[Any]]:
        if (damping := damping_for(self._peaks[name])) is None:
            return hidden, matrix
        hidden = self.op("Mul", hidden, self.constant(1 / damping, np.float32))
        return hidden, matrix * damping[:, None]

    def quantised(self, matrix: NDArray[Any]) -> tuple[str, str]:
        levels, scales = quantise_matrix(matrix)
        return self.constant(levels, np.int8), self.constant(scales, np.float32)

    def expand(self, name: str, hidden: str) -> str:
        # The tanh form of GELU is faster, and off by far less than one INT8 level.
        return self.fused("FastGelu", self.linear(name, hidden))

    def weight(self, name: str) -> str:
        return self.op("Cast", self.constant(self.weights[name].values, np.float16), to=FLOAT)
