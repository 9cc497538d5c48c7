import numpy as np
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from offermatch.models.bundle import Bundle
from offermatch.models.calibration import Calibration
from offermatch.text.normalise import split_words
from offermatch.training.fitting import fit_pairs
from offermatch.training.vocabulary import adapt_vocabulary


def test_an_overconfident_model_is_calibrated_and_its_threshold_keeps_the_precision():
    generator = np.random.default_rng(0)

    def sample():
        strengths = generator.normal(0, 3, 20_000)
        return 2 * strengths + 3, generator.random(20_000) < 1 / (1 + np.exp(-strengths))

    fitted = fit_pairs(Calibration(), [sample()], precision=0.95)
    assert (fitted.pair_scale, fitted.pair_bias) == pytest.approx((0.5, -1.5), abs=0.1)
    logits, labels = sample()
    matched = fitted.probability(logits) >= fitted.match_threshold
    assert labels[matched].mean() == pytest.approx(0.95, abs=0.01)


def test_a_threshold_does_not_count_on_splitting_a_tie():
    logits = np.repeat([9.0, 3.0, -9.0], 100)
    labels = np.arange(300) < 180
    fitted = fit_pairs(Calibration(), [(logits, labels)], precision=0.95)
    assert labels[fitted.probability(logits).round(4) >= fitted.match_threshold].mean() >= 0.95


def test_pruning_folds_pieces_and_keeps_every_character():
    pieces = ["<unk>", "▁", "▁Çay", "▁cay", "▁rare", "▁used", "!?", "茶", *"acdersuy"]
    scored = [(piece, -1.0 - number) for number, piece in enumerate(pieces)]
    tokenizer = Tokenizer(models.Unigram(scored, unk_id=0))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.add_special_tokens(["<unk>"])

    pruned, rows = adapt_vocabulary(tokenizer, ["used"], size=13)
    assert [pieces[rows[each]] for each in pruned.encode("cay used").ids] == ["▁Çay", "▁used"]
    assert pruned.encode("rare 茶").tokens == ["▁", "r", "a", "r", "e", "▁", "茶"]


def test_the_default_bundle_is_small_and_reads_every_major_script():
    bundle = Bundle.open(None)
    assert sum(path.stat().st_size for path in bundle.path.iterdir()) <= 30_000_000
    assert bundle.calibration.calibrated
    tokenizer = bundle.tokenizer()
    text = "Işık żółć Straße молоко γάλα حليب חלב दूध நீர் นม 牛奶 ミルク 우유 sữa რძე կաթ ወተት"
    unknown = tokenizer.token_to_id("<unk>")
    assert unknown is not None
    assert [word for word in split_words(text) if unknown in tokenizer.encode(word).ids] == []
