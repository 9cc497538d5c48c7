"""The optimisation loop, which resumes from its checkpoint after an interruption."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from offermatch.models.network import PairNetwork
from offermatch.models.overlap import OverlapEncoder
from offermatch.models.shape import EncodedPair, stack
from offermatch.training.examples import Example, Mixture

_PAIRS_PER_RUN = 24
_CHECKPOINT_SECONDS = 30


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    pairs_per_step: int = 64
    dropout: float = 0.1
    # Hidden words make the network lean on overlap, which carries over to unseen products.
    word_dropout: float = 0.15
    embedding_rate: float = 1e-3
    seed: int = 0


def fit(
    network: PairNetwork,
    encoder: OverlapEncoder,
    mixture: Mixture,
    schedule: Schedule,
    checkpoint: Path,
    on_step: Callable[[int, float], None],
) -> None:
    """Train in place. `on_step` gets the number of steps done and the last loss."""
    for module in network.modules():
        if isinstance(module, nn.Dropout):
            module.p = schedule.dropout
    network.words.sparse = True
    optimisers = _optimisers(network, schedule)
    first_step = _restore(checkpoint, network, optimisers) if checkpoint.exists() else 0
    saved_at = time.monotonic()
    for step in range(first_step, schedule.steps):
        # Seeding by step makes a resumed run the same as an unbroken one.
        seed = schedule.seed * 10_000_000 + step
        torch.manual_seed(seed)
        examples = mixture.draw(schedule.pairs_per_step, random.Random(seed))
        pairs = [(each.offer, product) for each in examples for product in each.candidates]
        if not pairs:
            continue
        encoded = encoder.encode(pairs)
        _hide_words(encoded, schedule.word_dropout, encoder.spec.first_token, seed)
        loss = _loss(logits_of(network.train(), encoded), examples) / schedule.pairs_per_step
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(
            [p for p in network.parameters() if p is not network.words.weight], 1
        )
        pace = min((step + 1) / (0.05 * schedule.steps), 1.0, 1.5 * (1 - step / schedule.steps))
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * pace
            optimiser.step()
            optimiser.zero_grad()
        if time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
            _save(checkpoint, network, optimisers, step + 1)
            saved_at = time.monotonic()
        on_step(step + 1, loss.item())
    network.eval()


def logits_of(network: PairNetwork, pairs: Sequence[EncodedPair]) -> Tensor:
    """Run pairs of like length together, to waste little on padding."""
    order = np.argsort([len(pair.tokens) for pair in pairs])
    runs = np.array_split(order, -(-len(pairs) // _PAIRS_PER_RUN))
    device = network.words.weight.device
    batches = (stack([pairs[index] for index in run]) for run in runs)
    logits = [network(*(torch.from_numpy(part).to(device) for part in batch)) for batch in batches]
    return torch.cat(logits)[torch.from_numpy(np.argsort(order))].cpu()


def _loss(logits: Tensor, examples: Sequence[Example]) -> Tensor:
    """Average two views: each pair alone, and the candidates against each other and "none"."""
    sizes = [len(example.candidates) for example in examples]
    targets = torch.tensor([target for example in examples for target in example.targets])
    alone = functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
    rivals = nn.utils.rnn.pad_sequence(list(logits.split(sizes)), True, padding_value=-1e4)
    competing = functional.pad(rivals, (0, 1)).logsumexp(1).sum() - logits @ targets
    return (alone + competing) / 2


def _hide_words(pairs: Sequence[EncodedPair], share: float, blank: int, seed: int) -> None:
    generator = np.random.default_rng(seed)
    for pair in pairs:
        hidden = generator.random(len(pair.tokens)) < generator.exponential(share)
        pair.tokens[hidden, 0] = blank


def _optimisers(network: PairNetwork, schedule: Schedule) -> list[torch.optim.Optimizer]:
    named = dict(network.named_parameters())
    words = named.pop("words.weight")
    inputs = [named.pop(name) for name in list(named) if name.startswith(("tags", "features"))]
    matrices = [each for each in named.values() if each.ndim > 1]
    vectors = [each for each in named.values() if each.ndim == 1]
    groups = [
        {"params": inputs, "peak": schedule.embedding_rate, "weight_decay": 0.0},
        {"params": matrices, "peak": schedule.learning_rate, "weight_decay": 0.1},
        {"params": vectors, "peak": schedule.learning_rate, "weight_decay": 0.0},
    ]
    return [
        torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True),
        torch.optim.SparseAdam([{"params": [words], "peak": schedule.embedding_rate}]),
    ]


def _save(
    path: Path, network: PairNetwork, optimisers: list[torch.optim.Optimizer], step: int
) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{key}": torch.as_tensor(state[key]) for key in state}
    partial = path.with_suffix(".partial")
    save_file(tensors | {"step": torch.tensor(step)}, partial)
    partial.replace(path)


def _restore(path: Path, network: PairNetwork, optimisers: list[torch.optim.Optimizer]) -> int:
    tensors = load_file(path)
    network.load_state_dict({name: tensors[f"network/{name}"] for name in network.state_dict()})
    for number, optimiser in enumerate(optimisers):
        saved = optimiser.state_dict()
        for name, value in tensors.items():
            if name.startswith(f"{number}/"):
                _, index, key = name.split("/")
                state = saved["state"].setdefault(int(index), {})
                state[key] = int(value) if key == "step" else value
        optimiser.load_state_dict(saved)
    return int(tensors["step"])
