import shutil

import numpy as np
import pytest
from sounds import RATE, call, make_calls, save

import sortal
from sortal.core.data.recordings.clips import Clips
from sortal.core.data.recordings.recording import Hints
from sortal.core.data.recordings.sound import SoundRecording
from sortal.core.errors import UnreadableError

CLIPS = Clips(rate=RATE, shortest=0.5, usual=0.5, window=0.5)


def decoded(path):
    return CLIPS.signal(SoundRecording(path, path.name, Hints())).samples[0]


@pytest.mark.parametrize(
    ("suffix", "rate", "channels"),
    [
        ("wav", 8000, 1),
        ("wav", 11_025, 6),
        ("flac", 96_000, 2),
        ("ogg", 44_100, 2),
        ("mp3", 48_000, 2),
    ],
)
def test_every_format_comes_as_one_channel_at_the_models_rate(tmp_path, suffix, rate, channels):
    def tone(rate):
        return 0.3 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)

    path = save(tmp_path / f"a.{suffix}", np.tile(tone(rate)[:, None], channels), rate)
    np.testing.assert_allclose(decoded(path)[200:-200], tone(RATE)[200:-200], atol=0.03)


def test_a_far_shorter_clip_is_repeated(tmp_path):
    samples = decoded(save(tmp_path / "a.wav", call("rising", 0, 0.125)))
    assert len(samples) == RATE / 2
    np.testing.assert_array_equal(samples[:1000], samples[-1000:])


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        ([], "no sound"),
        ([0.0] * 900, "silent"),
        ([0.1, 0.2], "too few"),
        ([np.inf, 0] * 99, "finite"),
    ],
)
def test_an_unusable_clip_says_why(tmp_path, samples, cause):
    with pytest.raises(UnreadableError, match=cause):
        decoded(save(tmp_path / "a.wav", np.array(samples), subtype="FLOAT"))


def test_a_wav_file_that_was_never_closed_is_read_whole(tmp_path):
    path = save(tmp_path / "a.wav", call("rising", 0, 0.5))
    whole, content = decoded(path), path.read_bytes()
    path.write_bytes(content[:4] + b"$\0\0\0" + content[8:40] + bytes(4) + content[44:])
    np.testing.assert_array_equal(decoded(path), whole)


def test_ravens_selections_label_their_recording(tmp_path):
    save(tmp_path / "a.wav", call("rising", 0, 2))
    (tmp_path / "a.Table.1.selections.txt").write_text(
        "Selection\tBegin Time (s)\tEnd Time (s)\tAnnotation\n1\t0\t1\towl\n2\t1\t2\twind\n"
    )
    assert sortal.inspect(tmp_path, window=0.5).dataset.classes == ["owl", "wind"]


def test_a_damaged_file_is_named_and_an_archive_is_read(tmp_path):
    (make_calls(tmp_path / "calls", 3) / "rising" / "bad.wav").write_text("not sound")
    found = sortal.inspect(shutil.make_archive(tmp_path / "calls", "zip", tmp_path / "calls"))
    assert "sound clips of about 0.5 s at 8000 Hz" in found.dataset.layout
    assert "is damaged" in found.to_dict()["files"]["left_out"]["rising/bad.wav"]


@pytest.mark.parametrize(
    ("table", "header", "row", "file", "group"),
    [
        (
            "meta/esc50.csv",
            "filename,fold,target,category,esc10,src_file,take",
            "{n}-A.wav,{fold},{number},{kind},True,{source},A",
            "audio/{n}-A.wav",
            "src_file",
        ),
        (
            "metadata/UrbanSound8K.csv",
            "slice_file_name,fsID,start,end,salience,fold,classID,class",
            "{n}-0.wav,{source},{n}.5,{n}.9,1,{fold},{number},{kind}",
            "audio/fold{fold}/{n}-0.wav",
            "fsID",
        ),
    ],
)
def test_tables_give_clips_their_labels_and_sources(tmp_path, table, header, row, file, group):
    lines = [header]
    for n in range(24):
        kind = ("rising", "falling")[n // 2 % 2]
        cells = {"n": n, "kind": kind, "number": n // 2 % 2, "source": 900 + n // 2}
        cells["fold"] = n // 8 + 1
        save(tmp_path / file.format(**cells), call(kind, n))
        lines.append(row.format(**cells))
    (tmp_path / table).parent.mkdir()
    (tmp_path / table).write_text("\n".join(lines))
    found = sortal.inspect(tmp_path).to_dict()
    assert found["description"].startswith("sound clips")
    assert found["classes"] == {"falling": 12, "rising": 12}
    assert found["group_columns"] == [group]


def test_a_pattern_labels_a_flat_folder(tmp_path):
    for n in range(8):
        save(tmp_path / f"{n % 2}_voice{n // 2}_0.wav", call("rising", n))
    found = sortal.inspect(tmp_path, pattern=r"(?P<label>\d)_(?P<group>voice\d)").to_dict()
    assert (found["classes"], found["group_columns"]) == ({"0": 4, "1": 4}, ["group"])


def test_mixed_rates_meet_at_the_lower_and_long_files_become_windows(tmp_path):
    for n in range(4):
        save(tmp_path / f"{n % 2}/{n}.wav", call("rising", n, 1, RATE << n % 2), RATE << n % 2)
    assert sortal.inspect(tmp_path).dataset.cutting.rate == RATE
    assert sortal.inspect(tmp_path, window=0.25).to_dict()["examples"] == 16
