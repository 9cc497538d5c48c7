"""ONNX Runtime on a CPU."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offermatch.models.engines.runtime import CPU_PROVIDER, open_session
from offermatch.models.manifest import FP32_GRAPH, INT8_GRAPH
from offermatch.models.shape import EncodedPair


class CpuEngine:
    """A pair's logit is the same, bit for bit, in any batch. Threads may share one engine."""

    def __init__(self, folder: Path, precision: str, threads: int = 1) -> None:
        graph = INT8_GRAPH if precision == "int8" else FP32_GRAPH
        self._session = open_session(folder, graph, [CPU_PROVIDER], threads)

    def run(self, pairs: Sequence[EncodedPair]) -> NDArray[np.float32]:
        logits: NDArray[np.float32] = self._session.run(["logits"], pack(pairs))[0]
        return logits


def pack(pairs: Sequence[EncodedPair]) -> dict[str, NDArray[Any]]:
    """Return the inputs of the CPU graphs."""
    # Joining bytes keeps Python's lock. numpy would give it up, and wait for it, for each pair.
    tokens = np.frombuffer(b"".join([pair.tokens.tobytes() for pair in pairs]), np.int32)
    inputs: dict[str, NDArray[Any]] = {
        "tokens": tokens.reshape(-1, pairs[0].tokens.shape[1]),
        "lengths": np.array([len(pair.tokens) for pair in pairs], np.int32),
    }
    if len(pairs[0].features):
        inputs["features"] = np.array([pair.features for pair in pairs], np.float32)
    return inputs
