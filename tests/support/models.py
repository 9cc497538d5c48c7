"""Tiny real models, made in about a second each."""

import random
import string

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from offermatch.models.calibration import Calibration
from offermatch.models.network import PairNetwork
from offermatch.models.overlap import TAGS_PER_TOKEN, OverlapEncoder, OverlapSpec
from offermatch.models.pair_features import FEATURE_COUNT
from offermatch.models.shape import NetworkShape, stack
from offermatch.records import Offer, Product
from offermatch.text.item import Item
from offermatch.training.export import write_bundle

BRANDS = ["pınar", "sütaş", "ülker", "acme", "bosch", "sony", "apple", "torku", "eti", "lipton"]
THINGS = ["süt", "çay", "bisküvi", "kettle", "phone", "cable", "drill", "peynir", "kahve", "lamp"]
EXTRAS = ["black", "mavi", "pro", "mini", "classic", "light", "500 g", "1 lt", "64gb", "wx200"]


def tiny_tokenizer():
    letters = string.ascii_lowercase + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    pieces += [word for word in BRANDS + THINGS + EXTRAS if word.isascii() and word.isalpha()]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]",
        pair="[CLS] $A [SEP] $B:1 [SEP]:1",
        special_tokens=[("[CLS]", 2), ("[SEP]", 3)],
    )
    return tokenizer


def labelled_pairs(count, seed=0):
    """Return made-up (offer, product) items of many lengths, and whether each pair matches."""
    rng = random.Random(seed)

    def words():
        return [rng.choice(BRANDS), rng.choice(THINGS), *rng.sample(EXTRAS, rng.randint(0, 6))]

    pairs, labels = [], []
    for number in range(count):
        labels.append(number % 2 == 0)
        offered = words()
        listed = rng.sample(offered, len(offered)) if labels[-1] else words()
        offer = Offer(offer_id=f"o{number}", title=" ".join(offered))
        product = Product(product_id=f"p{number}", title=" ".join(listed))
        pairs.append((Item(offer), Item(product)))
    return pairs, labels


def tiny_bundle(folder, name="tiny", seed=0, inverted=False, calibration=None):
    """Write a bundle that has learnt that equal words mean a match or, if `inverted`, the opposite.

    Another `seed` gives other weights, so other scores and another digest.
    """
    tokenizer = tiny_tokenizer()
    spec = OverlapSpec(first_token=tokenizer.token_to_id("[CLS]"))
    pairs, labels = labelled_pairs(64, seed)
    torch.manual_seed(seed)
    network = PairNetwork(
        NetworkShape(
            vocabulary=tokenizer.get_vocab_size(),
            tags=spec.tag_count,
            tags_per_token=TAGS_PER_TOKEN,
            features=FEATURE_COUNT,
            width=16,
            inner_width=32,
            heads=2,
            layers=2,
        )
    )
    batch = [
        torch.from_numpy(array) for array in stack(OverlapEncoder(tokenizer, spec).encode(pairs))
    ]
    targets = torch.tensor([label != inverted for label in labels], dtype=torch.float32)
    optimiser = torch.optim.Adam(network.parameters(), lr=0.02)
    for _ in range(14):
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(network(*batch), targets).backward()
        optimiser.step()
    return write_bundle(
        folder,
        name=name,
        network=network,
        tokenizer=tokenizer,
        encoding=spec,
        sample_pairs=pairs[:9],
        card=f"# {name}\n",
        calibration=calibration or Calibration(),
    )
