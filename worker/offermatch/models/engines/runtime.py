"""The one place that imports ONNX Runtime and makes its sessions."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from offermatch.models.manifest import files_of

# ONNX Runtime reports usage to Microsoft unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

__all__ = ["onnxruntime", "open_session"]

Provider = tuple[str, dict[str, Any]]
CPU_PROVIDER: Provider = ("CPUExecutionProvider", {})
_FATAL_ONLY = 4


def open_session(
    folder: Path, graph: str, providers: Sequence[Provider], threads: int = 1
) -> onnxruntime.InferenceSession:
    """Load a bundle's graph. The session keeps no hold on the files, which may then change."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Every error is also raised.
    options.log_severity_level = _FATAL_ONLY
    # The graphs are written fused, so the costlier passes would find nothing.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    # A memory plan would be made and kept for each new input shape.
    options.enable_mem_pattern = False
    # One arena would hand each core the buffers that another has in its cache. malloc has several.
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.force_spinning_stop", "1")
    names = files_of(graph)
    contents = [(folder / name).read_bytes() for name in names]
    options.add_external_initializers_from_files_in_memory(names, contents, [*map(len, contents)])
    session = onnxruntime.InferenceSession(
        str(folder / graph), options, list(providers), enable_fallback=False
    )
    # Asked for a provider whose libraries are missing, it logs and runs on the CPU.
    wanted = providers[0][0]
    if wanted not in session.get_providers():
        raise RuntimeError(f"ONNX Runtime cannot load the libraries of its {wanted}")
    return session
