"""Triton through PyTriton: ONNX Runtime runs in the Python backend, one instance a core."""

import signal
import sys

import numpy as np
from pytriton.model_config import ModelConfig, Tensor
from pytriton.triton import Triton, TritonConfig

from benchmarks.peers.servers.scoring import CORES, Models

models = Models()


class Instance:
    def __call__(self, requests: list) -> list[dict[str, np.ndarray]]:
        return [{"logits": np.array(self._answer(request))} for request in requests]

    def _answer(self, request) -> list[float]:
        pairs = [[text.decode() for text in pair] for pair in request["pairs"]]
        return models.answer(pairs, **request.parameters)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Or its shared memory stays behind.
    config = TritonConfig(
        http_address="127.0.0.1", http_port=int(sys.argv[1]), allow_grpc=False, allow_metrics=False
    )
    with Triton(config=config) as triton:
        triton.bind(
            model_name="scorer",
            infer_func=[Instance() for _ in range(CORES)],
            inputs=[Tensor(name="pairs", dtype=object, shape=(-1, 2))],
            outputs=[Tensor(name="logits", dtype=np.float64, shape=(-1,))],
            config=ModelConfig(batching=False),
        )
        triton.serve()
