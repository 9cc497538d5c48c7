"""The network in ONNX Runtime's fused operators: FP16 for CUDA, FP32 and INT8 for a CPU."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, ValueInfoProto, helper

from offermatch.models.shape import NetworkShape
from offermatch.training.export_graph import FLOAT, INT32, RUNTIME_DOMAIN, StandardGraph
from offermatch.training.export_weights import StoredWeight, damping_for, quantise_matrix


class _RuntimeGraph(StandardGraph):
    def embed_words(self, ids: str) -> str:
        levels = self.op("Cast", self.op("Gather", self.stored("words.levels"), ids), to=FLOAT)
        rows = self.op("Mul", levels, self.op("Gather", self.stored("words.scales"), ids))
        return self.op("Cast", rows, to=self.real)

    def fused(self, kind: str, *inputs: str, **attributes: Any) -> str:
        return self.op(kind, *inputs, domain=RUNTIME_DOMAIN, **attributes)

    def attend_to(self, layer: str, wanted: str, context: str, *mask: str) -> str:
        query = self.linear(layer + "query", wanted)
        inputs = query, *self.keys_and_values(layer, context), *mask
        return self.fused("MultiHeadAttention", *inputs, num_heads=self.shape.heads)


class CudaGraph(_RuntimeGraph):
    """Reads no shape at run time, so every node stays on the GPU and a CUDA graph can hold it."""

    def attend(self, layer: str, wanted: str, context: str) -> str:
        if wanted != context:
            return self.attend_to(layer, wanted, context, "", "lengths")
        matrix, bias = (
            self.op(
                "Concat",
                self.weight(f"{layer}query.{part}"),
                self.weight(f"{layer}key_value.{part}"),
                axis=-1,
            )
            for part in ("matrix", "bias")
        )
        return self.fused("Attention", context, matrix, bias, "lengths", num_heads=self.shape.heads)

    def expand(self, name: str, hidden: str) -> str:
        product = self.op("MatMul", hidden, self.weight(f"{name}.matrix"))
        return self.fused("BiasGelu", product, self.weight(f"{name}.bias"))

    def add(self, name: str, update: str, residual: str, norm: str) -> str:
        product = self.op("MatMul", update, self.weight(f"{name}.matrix"))
        weights = map(self.weight, (f"{norm}.weight", f"{norm}.bias", f"{name}.bias"))
        return self.fused(
            "SkipLayerNormalization", product, residual, *weights, epsilon=self.shape.norm_epsilon
        )


class CpuGraph(_RuntimeGraph):
    """Takes the pairs' tokens end to end, and loops over the pairs inside the graph.

    So nothing is padded, a pair's arithmetic is the same in any batch, its states stay in the
    processor's cache, and a whole batch needs Python's lock only once.
    """

    real = TensorProto.FLOAT

    def tokens_input(self) -> ValueInfoProto:
        size: list[str | int] = ["tokens", 1 + self.shape.tags_per_token]
        return helper.make_tensor_value_info("tokens", INT32, size)

    def score_batch(self) -> str:
        second_axis = self.constant([1])
        columns = self.op("Unsqueeze", self.op("Transpose", "tokens"), second_axis)
        lengths = self.op("Unsqueeze", "lengths", second_axis)
        ends = self.op("CumSum", lengths, self.constant(0))
        scanned = [self.op("Sub", ends, lengths), ends]
        inputs = [helper.make_tensor_value_info(name, INT32, [1]) for name in ("start", "end")]
        if self.shape.features:
            scanned.append(self.op("Unsqueeze", "features", self.constant([1, 2])))
            size = [1, 1, self.shape.features]
            inputs.append(helper.make_tensor_value_info("pair_features", FLOAT, size))

        outer, self.nodes = self.nodes, []
        pair = self.op("Slice", columns, "start", "end", self.constant([2], np.int32))
        logit = self.score(pair, "pair_features" if self.shape.features else "")
        output = helper.make_tensor_value_info(logit, FLOAT, [1, 1, 1])
        body = helper.make_graph(self.nodes, "pair", inputs, [output])
        self.nodes = outer
        return self.op("Scan", *scanned, body=body, num_scan_inputs=len(scanned))

    def total(self, tags: str) -> str:
        # A product with ones is several times faster here than ReduceSum.
        count = self.shape.tags_per_token
        rows = self.op("Reshape", tags, self.constant([count, -1]))
        summed = self.op("MatMul", self.constant(np.ones((1, count)), np.float32), rows)
        return self.op("Reshape", summed, self.constant([1, -1, self.shape.width]))

    def attend(self, layer: str, wanted: str, context: str) -> str:
        return self.attend_to(layer, wanted, context)

    def expand(self, name: str, hidden: str) -> str:
        return self.fused("Gelu", self.linear(name, hidden))

    def weight(self, name: str) -> str:
        return self.op("Cast", self.stored(name), to=FLOAT)


class Int8Graph(CpuGraph):
    """Holds its own weights but the word table. Activations are scaled for each pair alone."""

    def __init__(
        self,
        shape: NetworkShape,
        weights: Mapping[str, StoredWeight],
        peaks: Mapping[str, NDArray[np.float32]],
    ) -> None:
        """`peaks` holds, for each matrix of a layer, the largest value seen in each input."""
        super().__init__(shape, weights)
        self._peaks = peaks

    def linear(self, name: str, hidden: str) -> str:
        if not name.startswith("layers."):
            return super().linear(name, hidden)
        matrix = self.weights[f"{name}.matrix"].values
        if (damping := damping_for(self._peaks[name])) is not None:
            hidden = self.op("Mul", hidden, self.constant(1 / damping, np.float32))
            matrix = matrix * damping[:, None]
        levels, scales = quantise_matrix(matrix)
        weights = self.constant(levels, np.int8), self.constant(scales, np.float32)
        bias = self.weight(f"{name}.bias")
        return self.fused("DynamicQuantizeMatMul", hidden, *weights, "", bias)

    def expand(self, name: str, hidden: str) -> str:
        # The tanh form of GELU is faster, and off by far less than one INT8 level.
        return self.fused("FastGelu", self.linear(name, hidden))

    def weight(self, name: str) -> str:
        return self.op("Cast", self.constant(self.weights[name].values, np.float16), to=FLOAT)
