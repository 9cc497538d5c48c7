import shutil
from pathlib import Path

import pytest
import torch
from tests.support.models import edited_copy, labelled_pairs, lively_bundle, lively_network

from offermatch.errors import InputError, ModelError
from offermatch.models.bundle import Bundle
from offermatch.models.calibration import Calibration
from offermatch.models.manifest import FILES, MANIFEST, WORDS
from offermatch.models.scorer import Scorer
from offermatch.settings import Settings


@pytest.mark.parametrize("name", [*FILES, MANIFEST])
def test_a_cut_or_missing_file_is_refused(lively, tmp_path, name):
    folder = shutil.copytree(lively.path, tmp_path / "copy")
    (folder / name).write_bytes((folder / name).read_bytes()[:-2])
    with pytest.raises(ModelError, match="corrupt"):
        Bundle.open(folder)
    (folder / name).unlink()
    with pytest.raises(ModelError):
        Bundle.open(folder)


@pytest.mark.parametrize("version", ["format_version", "normalisation_version"])
def test_a_bundle_from_a_later_release_asks_for_an_upgrade(lively, tmp_path, version):
    folder = edited_copy(lively, tmp_path / "copy", lambda fields: fields.update({version: 99}))
    with pytest.raises(ModelError, match="upgrade"):
        Bundle.open(folder)


@pytest.mark.parametrize("precision", ["int8", "fp32"])
def test_a_stored_bundle_of_the_first_format_still_passes_its_check(precision):
    bundle = Bundle.open(Path(__file__).parent / "format_1")
    assert Scorer(bundle, Settings(precision=precision)).check_error < 0.1
    assert bundle.network().shape == bundle.manifest.shape


def test_the_network_comes_back_for_more_training(lively):
    original, restored = lively_network().state_dict(), lively.network().state_dict()
    for name, weights in original.items():
        assert (restored[name] - weights).abs().max() <= weights.abs().max() / 250, name


def test_a_new_calibration_changes_the_digest_but_no_weight(lively, tmp_path):
    calibration = Calibration(calibrated=True, pair_threshold=0.7)
    copy = lively.with_calibration(calibration, tmp_path / "copy")
    assert copy.calibration == calibration
    assert copy.digest != lively.digest
    assert copy.manifest.sha256 == lively.manifest.sha256
    assert copy.with_calibration(lively.calibration, copy.path).digest == lively.digest


def test_writing_spares_other_peoples_files(lively, tmp_path):
    (tmp_path / "tokenizer.json").write_text("a checkpoint's own")
    with pytest.raises(InputError, match="would be overwritten"):
        lively.with_calibration(Calibration(), tmp_path)
    assert (tmp_path / "tokenizer.json").read_text() == "a checkpoint's own"


def test_a_failed_export_leaves_the_old_bundle(lively, tmp_path):
    folder = shutil.copytree(lively.path, tmp_path / "copy")
    diverged = lively_network()
    diverged.pooler.bias.data[0] = torch.nan
    with pytest.raises(ModelError, match="not finite"):
        lively_bundle(folder, diverged)
    assert Bundle.open(folder).digest == lively.digest
    assert {path.name for path in folder.iterdir()} == {*FILES, MANIFEST}


def test_overwriting_a_serving_bundle_changes_no_score(lively, tmp_path):
    folder = shutil.copytree(lively.path, tmp_path / "copy")
    scorer, (pairs, _) = Scorer(Bundle.open(folder), Settings(device="cpu")), labelled_pairs(8)
    before = scorer.logits(pairs)
    (folder / WORDS).write_bytes(bytes((folder / WORDS).stat().st_size))
    assert (scorer.logits(pairs) == before).all()


def test_info_names_the_engine_and_says_what_is_uncalibrated(cli, lively, tmp_path):
    status, output = cli("model", "info", lively.path)
    assert status == 0
    assert lively.digest in output
    assert "onnxruntime" in output
    assert "is uncalibrated" in output
    lively.with_calibration(Calibration(calibrated=True), tmp_path / "copy", card="\x1b[2J")
    _, output = cli("model", "info", tmp_path / "copy")
    assert "uncalibrated" not in output
    assert "\x1b" not in output
