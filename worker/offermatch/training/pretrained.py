"""Load a Hugging Face BERT, DistilBERT, RoBERTa or XLM-R checkpoint into a `PairNetwork`."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer
from torch import Tensor

from offermatch.errors import InputError
from offermatch.models.network import PairNetwork
from offermatch.models.shape import NetworkShape

# Each part of an `EncoderLayer`, and the checkpoint's modules whose rows make it up.
_BERT_LAYER = {
    "query": ["attention.self.query"],
    "key_value": ["attention.self.key", "attention.self.value"],
    "attention_out": ["attention.output.dense"],
    "attention_norm": ["attention.output.LayerNorm"],
    "expand": ["intermediate.dense"],
    "contract": ["output.dense"],
    "output_norm": ["output.LayerNorm"],
}
_DISTILBERT_LAYER = {
    "query": ["attention.q_lin"],
    "key_value": ["attention.k_lin", "attention.v_lin"],
    "attention_out": ["attention.out_lin"],
    "attention_norm": ["sa_layer_norm"],
    "expand": ["ffn.lin1"],
    "contract": ["ffn.lin2"],
    "output_norm": ["output_layer_norm"],
}


class _Family(NamedTuple):
    layers: str
    parts: dict[str, list[str]]
    pooler: str
    classifier: str
    positions_follow_padding: bool


_ROBERTA = _Family("encoder.layer", _BERT_LAYER, "classifier.dense", "classifier.out_proj", True)
_FAMILIES = {
    "bert": _Family("encoder.layer", _BERT_LAYER, "bert.pooler.dense", "classifier", False),
    "distilbert": _Family(
        "transformer.layer", _DISTILBERT_LAYER, "pre_classifier", "classifier", False
    ),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "camembert": _ROBERTA,
}


class Pretrained(NamedTuple):
    """The network's tag rows are positions 0 to `max_positions` - 1, then two segment rows."""

    network: PairNetwork
    tokenizer: Tokenizer
    max_positions: int


class Checkpoint(NamedTuple):
    """A checkpoint as transformers itself loads it."""

    model: Any
    tokenizer: Any


def load_pretrained(name_or_folder: str | Path, with_head: bool) -> Pretrained:
    """Without `with_head`, the pooler and the classifier start from random weights."""
    return convert(load_checkpoint(name_or_folder, with_head), 1 if with_head else None)


def load_checkpoint(name_or_folder: str | Path, with_head: bool) -> Checkpoint:
    """Read safetensors weights only: a pickle could run code, and so could a custom model."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        folder = _folder_of(name_or_folder)
        if not any(folder.glob("*.safetensors")):
            raise InputError(
                f"{name_or_folder} has no safetensors weights, and pickles are not read. "
                "Load it with transformers and call save_pretrained(FOLDER), then give that folder"
            )
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        _require_supported(config)
        auto = (
            transformers.AutoModelForSequenceClassification if with_head else transformers.AutoModel
        )
        model, loading = auto.from_pretrained(
            folder, use_safetensors=True, dtype=torch.float32, output_loading_info=True
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except InputError:
        raise
    except Exception as error:  # The hub, safetensors and transformers share no base class.
        raise InputError(f"cannot load the checkpoint {name_or_folder}: {error}") from error
    # transformers fills in whatever is missing with random weights, or an empty vocabulary.
    missing = sorted(k for k in loading["missing_keys"] if with_head or "pooler" not in k)
    if missing:
        raise InputError(
            f"{name_or_folder} lacks the weights {', '.join(missing[:4])}. "
            "An encoder with no classifier is a start for `offermatch model train`"
        )
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise InputError(f"{name_or_folder} has no tokenizer: save it into the same folder")
    return Checkpoint(model.eval(), tokenizer)


def convert(checkpoint: Checkpoint, positive_label: int | None) -> Pretrained:
    """Give the network the logit of `positive_label`, or a new head where that is None."""
    model, config = checkpoint.model, checkpoint.model.config
    family = _FAMILIES[config.model_type]
    embeddings = model.base_model.embeddings
    first_position = config.pad_token_id + 1 if family.positions_follow_padding else 0
    positions = embeddings.position_embeddings.weight[first_position:]
    weights: dict[str, Tensor] = {
        "words.weight": embeddings.word_embeddings.weight,
        "tags.weight": torch.cat([positions, _segment_rows(checkpoint)]),
    }
    modules = {"embedding_norm": [embeddings.LayerNorm]}
    for index, layer in enumerate(model.base_model.get_submodule(family.layers)):
        for part, sources in family.parts.items():
            modules[f"layers.{index}.{part}"] = [layer.get_submodule(name) for name in sources]
    if positive_label is not None:
        modules["pooler"] = [model.get_submodule(family.pooler)]
        weights |= _one_logit(model.get_submodule(family.classifier), positive_label)
    for name, parts in modules.items():
        weights[f"{name}.weight"] = torch.cat([part.weight for part in parts])
        weights[f"{name}.bias"] = torch.cat([part.bias for part in parts])

    network = PairNetwork(
        NetworkShape(
            vocabulary=len(weights["words.weight"]),
            tags=len(weights["tags.weight"]),
            tags_per_token=2,
            features=0,
            width=config.hidden_size,
            inner_width=len(weights["layers.0.expand.bias"]),
            heads=config.num_attention_heads,
            layers=config.num_hidden_layers,
            norm_epsilon=embeddings.LayerNorm.eps,
            pooler_activation="relu" if config.model_type == "distilbert" else "tanh",
        )
    )
    network.load_state_dict(weights, strict=positive_label is not None)
    tokenizer = Tokenizer.from_str(checkpoint.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return Pretrained(network.eval(), tokenizer, len(positions))


def _folder_of(name_or_folder: str | Path) -> Path:
    if Path(name_or_folder).is_dir():
        return Path(name_or_folder)
    if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", str(name_or_folder)):
        raise InputError(f"{name_or_folder}: no such folder, and not a Hugging Face model's name")
    wanted = ["model*.safetensors", "*.json", "*.txt", "*.model"]
    return Path(
        snapshot_download(str(name_or_folder), allow_patterns=wanted, ignore_patterns="*/*")
    )


def _require_supported(config: Any) -> None:
    if config.model_type not in _FAMILIES:
        raise InputError(
            f"a {config.model_type} model is not supported: use one of {', '.join(_FAMILIES)}"
        )
    activation = config.activation if config.model_type == "distilbert" else config.hidden_act
    positions = getattr(config, "position_embedding_type", "absolute")
    if (activation, positions) != ("gelu", "absolute") or getattr(config, "is_decoder", False):
        raise InputError("only encoders with GELU and absolute positions are supported")


def _segment_rows(checkpoint: Checkpoint) -> Tensor:
    """Return what transformers adds to the tokens of the first text and of the second."""
    table = getattr(checkpoint.model.base_model.embeddings, "token_type_embeddings", None)
    if table is None:
        return torch.zeros(2, checkpoint.model.config.hidden_size)
    uses_second = "token_type_ids" in checkpoint.tokenizer.model_input_names
    rows: Tensor = table.weight[[0, int(uses_second and len(table.weight) > 1)]]
    return rows


def _one_logit(classifier: Any, positive_label: int) -> dict[str, Tensor]:
    """A softmax over two classes is the sigmoid of their difference."""
    labels = classifier.out_features
    if labels > 2:
        raise InputError(f"the checkpoint has {labels} labels, and a matcher has one or two")
    mix = torch.tensor([[1.0] if labels == 1 else [-1.0, 1.0] if positive_label else [1.0, -1.0]])
    return {"classifier.weight": mix @ classifier.weight, "classifier.bias": mix @ classifier.bias}
