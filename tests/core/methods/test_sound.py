import numpy as np
import onnxruntime
import pytest
import soundfile
from fastapi.testclient import TestClient
from helpers import findings
from scipy.signal import resample_poly
from sounds import RATE, call, make_calls, save

import sortal
from sortal.core.data.options import DataOptions
from sortal.core.data.read import read_dataset
from sortal.core.features.spectrogram import Spectrogram
from sortal.core.methods.registry import default_method
from sortal.core.model.graph import Graph
from sortal.core.model.runtime import open_session
from sortal.web.guards import Limits
from sortal.web.prediction_page import create_app

SMALL = {"size": 56}


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    return make_calls(tmp_path_factory.mktemp("calls"))


@pytest.fixture(scope="module")
def heard(calls, tmp_path_factory):
    return sortal.train(calls, out=tmp_path_factory.mktemp("heard"), settings=SMALL)


def test_a_tone_lies_in_its_own_band_with_its_own_power():
    spectrogram, graph = Spectrogram.for_signals([1.0], 4096), Graph()
    graph("Identity", spectrogram.add_power(graph), name="power")
    session = open_session(graph.finish({"power": None}))
    tone = np.sin(2 * np.pi * spectrogram.centres[41] * np.arange(4096), dtype=np.float32)
    power = session.run(None, {"signal": tone[None, None]})[0][0, :, 20]
    assert power.argmax() == 40
    # Half of 0.5 is at positive frequencies; a Hann window spreads it 1.5 wide, over 2-bin bands.
    assert power.sum() == pytest.approx(0.25 * 1.5 / 2, rel=0.03)


@pytest.mark.slow
def test_a_clip_gets_one_row_at_any_rate_and_gain_and_in_bare_onnx_runtime(heard, tmp_path):
    assert heard.metrics["accuracy"]["value"] > 0.9
    assert "Typical spectra" in heard.report.read_text()
    samples = call("falling", 99)
    save(tmp_path / "a.wav", samples, subtype="FLOAT")
    save(tmp_path / "b.wav", samples / 300, subtype="FLOAT")
    save(tmp_path / "c.flac", np.c_[samples, samples].repeat(6, axis=0), 6 * RATE)
    own, quiet, faster = heard.predict(tmp_path)
    assert own.label == quiet.label == faster.label == "falling"
    assert quiet.confidence == pytest.approx(own.confidence, abs=0.01)
    session = onnxruntime.InferenceSession(heard.model.path)
    (bare,) = session.run(["probabilities"], {"signal": samples[None, None]})
    np.testing.assert_allclose(bare[0], list(own.probabilities.values()), atol=1e-3)
    assert heard.model.predict(resample_poly(samples, 2, 1), rate=2 * RATE).labels == ["falling"]


@pytest.mark.slow
def test_a_long_recording_gets_a_timeline_and_events(heard, tmp_path):
    kinds = ["rising"] * 4 + ["falling"] * 3
    path = save(tmp_path / "a.ogg", np.concatenate([call(k, 50 + n) for n, k in enumerate(kinds)]))
    assert heard.model.predict(path).labels == kinds
    events = heard.model.predict(path, segments=True)
    assert [(one.label, *one.details.values()) for one in events] == [
        ("rising", 0, 2),
        ("falling", 2, 3.5),
    ]


@pytest.mark.slow
def test_uploads_are_answered_and_explained(heard, calls):
    client = TestClient(create_app(heard.model, Limits()), base_url="http://127.0.0.1")
    files = {"file": ("blob", (calls / "rising" / "0.wav").read_bytes())}
    (answer,) = client.post("/explain", files=files).json()["predictions"]
    assert answer["label"] == "rising" and answer["overlay"] and max(answer["heat"]) == 1
    refused = client.post("/predict", files={"file": ("a.wav", b"RIFF and no more")})
    assert refused.status_code == 422 and "damaged" in refused.json()["detail"]


@pytest.mark.slow
def test_the_heat_lies_on_the_sound_and_not_on_the_silence(heard):
    samples = np.r_[np.zeros(3000), call("rising", 99), np.zeros(1000)]
    (found,) = heard.model.explain(samples)
    assert not found.heat[:7].any()
    assert 9 <= found.heat.argmax() <= 21


@pytest.mark.slow
def test_evaluate_leaves_out_a_learnt_clip_that_was_saved_again(heard, calls, tmp_path):
    data = make_calls(tmp_path / "new", 5, first_seed=200)
    save(data / "rising" / "again.ogg", soundfile.read(calls / "rising" / "3.wav")[0] / 2)
    scored = sortal.evaluate(heard.model, data, out=tmp_path / "scored")
    assert [one.path for one in findings(scored, "copy_across_splits")] == ["rising/again.ogg"]
    learnt, clips = heard.model.path.with_name("learnt.npz"), calls.rglob("*.wav")
    assert learnt.stat().st_size < sum(clip.stat().st_size for clip in clips)


@pytest.mark.slow
def test_the_audit_finds_a_cut_copy_and_a_rate_that_gives_the_class_away(tmp_path):
    for n in range(24):
        rate = RATE << n % 2
        save(tmp_path / f"data/{n % 2}/{n}.wav", call("rising", n, rate=rate), rate)
    save(tmp_path / "data/0/cut.wav", call("rising", 0)[320:] / 4)
    audit = sortal.audit(tmp_path / "data", out=tmp_path / "audit")
    assert [(one.path, *one.related) for one in findings(audit, "near_copy")] == [
        ("0/cut.wav", "0/0.wav")
    ]
    assert any("Sampling rate" in one.detail for one in findings(audit, "shortcut"))


@pytest.mark.slow
def test_loudness_is_learnt_where_it_is_the_class(tmp_path):
    for n in range(40):
        samples = call("rising", n) * (4 if n % 2 else 0.5)
        save(tmp_path / "data" / ("quiet", "loud")[n % 2] / f"{n}.wav", samples)
    run = sortal.train(tmp_path / "data", out=tmp_path / "run", settings=SMALL | {"features": 168})
    new = call("rising", 99)
    assert run.predict([new * 0.4, new * 0.7, new * 3]).labels == ["quiet", "quiet", "loud"]
    assert "how loud" in str(run)


@pytest.mark.slow
def test_sound_trains_without_weights_and_says_so(calls, tmp_path):
    run = sortal.train(calls, out=tmp_path / "run", weights=tmp_path, settings={"size": 42})
    assert run.metrics["accuracy"]["value"] > 0.9
    assert "without the pretrained network" in str(run)
    assert run.model.explain(calls / "rising" / "0.wav")[0].overlay().size == (640, 320)


@pytest.mark.slow
def test_a_long_file_with_labelled_intervals_trains(tmp_path):
    kinds = [("rising", "falling")[n // 4 % 2] for n in range(64)]
    path = save(tmp_path / "data/a.flac", np.concatenate([call(k, n) for n, k in enumerate(kinds)]))
    lines = [f"{n / 2:.1f}\t{n / 2 + 2:.1f}\t{kinds[n]}\n" for n in range(0, 64, 4)]
    path.with_suffix(".txt").write_text("".join(lines))
    run = sortal.train(path.parent, out=tmp_path / "run", window=0.5, settings=SMALL)
    assert "spectrogram" in run.model.card.backbone
    assert run.predict(path).labels == kinds


@pytest.mark.slow
def test_vibration_takes_the_spectrogram_where_the_kernels_fall_short(tmp_path):
    """A pitch that climbs and one that drops have the same spectrum."""
    random, steps, signals = np.random.default_rng(0), np.arange(1536), []
    for n in range(60):
        ramp = (random.random() + (-1) ** n * steps / random.uniform(400, 600)) % 1
        signals.append(np.sin(np.cumsum(0.5 + 2 * ramp)) + random.normal(0, 0.7, len(steps)))
    labels = [str(n % 2) for n in range(60)]
    run = sortal.train(signals, labels, out=tmp_path, settings=SMALL | {"features": 168})
    assert "share" in run.metrics["choices"]["spectrogram"]
    assert run.model.card.licence == "Apache-2.0"
    assert run.predict(np.array(signals[:8])).labels == labels[:8]


@pytest.mark.parametrize(("steps", "method"), [(999, "kernels"), (1000, "auto")])
def test_short_signals_keep_to_the_kernels(steps, method):
    signals = np.random.default_rng(0).normal(size=(4, steps))
    assert default_method(read_dataset(signals, DataOptions(), list("abab"))) == method
