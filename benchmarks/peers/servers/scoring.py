"""The model code that every peer serves, so that only the server around it differs."""

import json
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["TOKENIZERS_PARALLELISM"] = "false"

import numpy as np
import onnxruntime
from tokenizers import Encoding, Tokenizer

CORES = len(os.sched_getaffinity(0))
MAX_TOKENS = 128

Feed = dict[str, np.ndarray]


class StockModel:
    """One ONNX session that runs as many batches at once as there are cores for."""

    def __init__(self, file: Path, threads: int) -> None:
        options = self._options()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        self.streams = CORES // threads
        self._slots = threading.Semaphore(self.streams)
        self._tokenizer = Tokenizer.from_file(str(file.parent / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)

    def score(self, pairs: Sequence[Sequence[str]], batch_tokens: int) -> list[float]:
        logits = np.empty(len(pairs))
        batches = list(self.batches(pairs, batch_tokens))
        with self._slots:
            for rows, feed in batches:
                logits[rows] = self.run(feed)
        return logits.tolist()

    def run(self, feed: Feed) -> np.ndarray:
        return self._session.run(None, feed)[0].ravel()

    def batches(
        self, pairs: Sequence[Sequence[str]], batch_tokens: int
    ) -> Iterator[tuple[list[int], Feed]]:
        """Cut the pairs, in the order that suits the file; a batch holds at least one."""
        encoded = self._tokenizer.encode_batch_fast([tuple(pair) for pair in pairs])
        order = self._order(encoded)
        start = 0
        while start < len(order):
            rows = order[start : start + max(1, batch_tokens // len(encoded[order[start]]))]
            start += len(rows)
            yield rows, self._feed([encoded[row] for row in rows])

    def _order(self, encoded: list[Encoding]) -> list[int]:
        """Longest first, so that little is padded."""
        return sorted(range(len(encoded)), key=lambda row: -len(encoded[row]))

    def _options(self) -> onnxruntime.SessionOptions:
        return onnxruntime.SessionOptions()

    def _feed(self, batch: list[Encoding]) -> Feed:
        for encoding in batch[1:]:
            encoding.pad(len(batch[0]))
        return {
            "input_ids": np.array([encoding.ids for encoding in batch]),
            "attention_mask": np.array([encoding.attention_mask for encoding in batch]),
            "token_type_ids": np.array([encoding.type_ids for encoding in batch]),
        }


class BundleModel(StockModel):
    """A bundle's INT8 file, with the worker's session options and unpadded input."""

    def __init__(self, file: Path, threads: int) -> None:
        super().__init__(file, threads)
        manifest = json.loads((file.parent / "manifest.json").read_text())
        self._first_segment = manifest["encoding"]["positions"]

    def _order(self, encoded: list[Encoding]) -> list[int]:
        """As given: nothing is padded, and an offer's pairs share work when they run together."""
        return list(range(len(encoded)))

    def _options(self) -> onnxruntime.SessionOptions:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.enable_mem_pattern = options.enable_cpu_mem_arena = False
        return options

    def _feed(self, batch: list[Encoding]) -> Feed:
        words, positions, segments = [], [], []
        for encoding in batch:
            words += encoding.ids
            positions += range(len(encoding))
            segments += encoding.type_ids
        tokens = np.array([words, positions, segments], np.int32).T.copy()
        tokens[:, 2] += self._first_segment
        return {"tokens": tokens, "lengths": np.array([*map(len, batch)], np.int32)}


def open_model(file: Path, threads: int) -> StockModel:
    in_bundle = (file.parent / "manifest.json").exists()
    return (BundleModel if in_bundle else StockModel)(file, threads)


class Models:
    """The sessions that PEER_MODELS lists. A request picks one, so tuning needs no restart."""

    def __init__(self) -> None:
        self._models = {
            (name, threads): open_model(Path(file), threads)
            for name, file, threads in json.loads(os.environ["PEER_MODELS"])
        }

    def answer(
        self, pairs: Sequence[Sequence[str]], model: str, threads: int, batch_tokens: int
    ) -> list[float]:
        return self._models[model, threads].score(pairs, batch_tokens)
