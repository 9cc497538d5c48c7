"""A bundle's weights as a PyTorch network."""

from pathlib import Path

from safetensors.torch import load_file

from offermatch.models.manifest import WEIGHTS, WORDS
from offermatch.models.network import PairNetwork
from offermatch.models.shape import NetworkShape


def load_network(folder: Path, shape: NetworkShape, dropout: float = 0.0) -> PairNetwork:
    words = load_file(folder / WORDS)
    weights = {"words.weight": words["words.levels"] * words["words.scales"]}
    for name, values in load_file(folder / WEIGHTS).items():
        # Matrices are stored inputs first, as ONNX multiplies them.
        if name.endswith(".matrix"):
            weights[name.removesuffix("matrix") + "weight"] = values.T
        else:
            weights[name] = values
    network = PairNetwork(shape, dropout)
    network.load_state_dict(weights)
    return network.eval()
