"""An ONNX session with nothing around it: the ceiling for any server of that file."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.harness.processes import CORES, Stopwatch, Turn
from benchmarks.peers.client import Engine
from benchmarks.peers.servers.scoring import open_model
from benchmarks.peers.workload import Pair


class BareSession:
    def __init__(self, file: Path) -> None:
        self._models = {threads: open_model(file, threads) for threads in {1, CORES}}

    def flat_out(self, pairs: Sequence[Pair], engine: Engine) -> tuple[Turn, np.ndarray]:
        """Time inference alone: the pairs are tokenised, ordered and batched beforehand."""
        model = self._models[engine.threads]
        # The last few run singly, so that no core ends idle.
        most = len(pairs) - len(pairs) // 30
        batches = list(model.batches(pairs[:most], engine.batch_tokens))
        batches += [([most + row], feed) for [row], feed in model.batches(pairs[most:], 1)]
        rows, feeds = zip(*batches, strict=True)
        with ThreadPoolExecutor(model.streams) as pool:
            watch = Stopwatch()
            answers = list(pool.map(model.run, feeds))
            turn = watch.stop(len(pairs))
        logits = np.empty(len(pairs))
        logits[np.concatenate(rows)] = np.concatenate(answers)
        cores = {"server": turn.cores["generator"], "other": turn.cores["other"]}
        return turn._replace(cores=cores), logits

    def in_best_order(self, pairs: Sequence[Pair]) -> list[Pair]:
        return [pairs[rows[0]] for rows, _ in self._models[1].batches(pairs, batch_tokens=1)]
