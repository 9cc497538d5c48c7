"""Builds the network that training starts from."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from offermatch.errors import InputError
from offermatch.models.encoding.overlap import TAGS_PER_TOKEN, OverlapSpec
from offermatch.models.encoding.pair_features import FEATURE_COUNT
from offermatch.models.network import PairNetwork
from offermatch.models.shape import NetworkShape
from offermatch.text.lexicon import built_in_lexicon
from offermatch.training.pretrained import Pretrained
from offermatch.training.vocabulary import adapt_vocabulary

_HEAD_WIDTH = 32


class Student(NamedTuple):
    network: PairNetwork
    tokenizer: Tokenizer
    spec: OverlapSpec


def student_from(
    pretrained: Pretrained, words: Iterable[str], layers: int, width: int | None, vocabulary: int
) -> Student:
    """Keep an encoder's first layers or, for a smaller `width`, only what it knows of words."""
    source = pretrained.network
    width = width or source.shape.width
    is_narrowed = width != source.shape.width
    if width > source.shape.width or (is_narrowed and width % _HEAD_WIDTH):
        raise InputError(f"--width must be a multiple of {_HEAD_WIDTH} up to {source.shape.width}")
    if layers > source.shape.layers:
        raise InputError(f"--layers is {layers}, but the encoder has {source.shape.layers}")

    tokenizer, rows = adapt_vocabulary(pretrained.tokenizer, words, vocabulary)
    spec = OverlapSpec(
        first_token=rows.index(pretrained.tokenizer.encode("").ids[0]), lexicon=built_in_lexicon()
    )
    changes = {
        "vocabulary": len(rows),
        "tags": spec.tag_count,
        "tags_per_token": TAGS_PER_TOKEN,
        "features": FEATURE_COUNT,
        "layers": layers,
    }
    with torch.no_grad():
        network = _with_words(source.shape.model_copy(update=changes), source.words.weight[rows])
        _inherit(network, pretrained, spec)
    return Student(narrowed(network, layers, width) if is_narrowed else network, tokenizer, spec)


@torch.no_grad()
def narrowed(network: PairNetwork, layers: int, width: int) -> PairNetwork:
    """Return an untrained network that reads the same encoding, and knows the same of words."""
    heads = width // _HEAD_WIDTH
    changes = {"layers": layers, "width": width, "inner_width": 2 * width, "heads": heads}
    table = _principal_part(network.words.weight.cpu(), width)
    return _with_words(network.shape.model_copy(update=changes), table)


def _with_words(shape: NetworkShape, table: Tensor) -> PairNetwork:
    network, spread = PairNetwork(shape), float(table.std())
    network.words.weight.copy_(table)
    nn.init.normal_(network.tags.weight, std=spread / 2)
    assert network.features is not None
    nn.init.normal_(network.features.weight, std=spread / 2)
    nn.init.zeros_(network.features.bias)
    return network


def _principal_part(table: Tensor, width: int) -> Tensor:
    centred = table - table.mean(0)
    _, directions = torch.linalg.eigh(centred.T @ centred)
    kept: Tensor = centred @ directions[:, -width:]
    # A rotation spreads the variance over all columns, which suits INT8 rows.
    rotation, _ = torch.linalg.qr(torch.randn(width, width))
    kept = kept @ rotation
    return kept * (0.05 / kept.std())


def _inherit(network: PairNetwork, pretrained: Pretrained, spec: OverlapSpec) -> None:
    source = pretrained.network
    network.embedding_norm.load_state_dict(source.embedding_norm.state_dict())
    for layer, original in zip(network.layers, source.layers, strict=False):
        layer.load_state_dict(original.state_dict())
    # New tags start faint, so that the layers first see what they were trained on.
    network.tags.weight.mul_(0.4)
    positions = torch.arange(spec.max_length)
    segments = pretrained.max_positions + (positions > spec.tokens_per_side).long()
    positions = positions.clamp(max=pretrained.max_positions - 1)
    network.tags.weight[spec.position_tags] = source.tags(positions) + source.tags(segments)
