from tests.support.models import edited_copy

from offermatch.app.tuning import Trial, best_of, save
from offermatch.models.engines.choice import plan_for
from offermatch.models.engines.tuned import tuned_plan, tuning_path
from offermatch.models.scorer import Scorer
from offermatch.settings import Settings

CPU = Settings(device="cpu")
TUNE = ("model", "tune", "--device", "cpu", "--seconds", "0.01", "--set", "stream_threads=1")


def test_tune_drops_an_engine_that_disagrees_and_saves_another(cli, lively, tmp_path):
    strict = edited_copy(lively, tmp_path / "strict", lambda m: m["tolerance"].update(int8=0))
    status, output = cli(*TUNE, "--model", strict)
    assert status == 0, output
    [dropped] = [line for line in output.splitlines() if "dropped" in line]
    assert dropped.startswith("onnxruntime-cpu-int8")
    assert "pytorch-cpu-fp32" in output
    for goal in ("latency", "throughput"):
        assert (
            tuned_plan(lively.manifest, Settings(device="cpu", tuned_for=goal)).precision == "fp32"
        )


def test_tune_saves_nothing_when_every_engine_is_wrong(cli, lively, tmp_path):
    wrong = edited_copy(lively, tmp_path / "wrong", lambda m: m["check_pairs"][0].update(logit=50))
    assert cli(*TUNE, "--model", wrong)[0] == 1
    assert not tuning_path(lively.manifest, CPU).exists()


def test_a_scorer_takes_the_plan_for_its_goal_unless_a_setting_says_otherwise(lively, good):
    usual = plan_for("onnxruntime", "cpu", "int8", CPU)
    quick = usual.model_copy(update={"precision": "fp32", "batch_tokens": 256})
    busy = usual.model_copy(update={"batch_tokens": 4096})
    tried = [Trial(usual, 5, 900), Trial(quick, 2, 500), Trial(busy, 9, 2000)]
    save(best_of(tried), lively, CPU)
    assert Scorer(lively, CPU).plan == busy
    assert Scorer(lively, Settings(device="cpu", tuned_for="latency")).plan == quick
    assert Scorer(lively, Settings(device="cpu", batch_tokens=77)).plan.batch_tokens == 77
    assert (
        Scorer(lively, Settings(device="cpu", tuned_for="latency", precision="int8")).plan == usual
    )
    assert Scorer(good, CPU).plan == usual
    tuning_path(lively.manifest, CPU).write_text("spoilt")
    assert Scorer(lively, CPU).plan == usual
