import struct

import cv2
import numpy as np
import pytest
from helpers import texture

from sortal.core.data.dataset import Example
from sortal.core.data.sources import Unavailable
from sortal.core.data.video import with_frames


def write_video(path, codec):
    """Four seconds, 64 wide and 48 high, with a white left edge."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*codec), 10, (64, 48))
    for frame in range(40):
        pixels = np.array(texture(frame, (64, 48), (60, 60, 60)))
        pixels[:, :8] = 255
        writer.write(pixels)
    writer.release()
    return path.read_bytes()


def read_video(path, content):
    """The frames, and the causes of errors."""
    path.write_bytes(content)
    sources = [one.source for one in with_frames([Example(path.name, path)], 100)]
    causes = [one.cause for one in sources if isinstance(one, Unavailable)]
    return sources[: len(sources) - len(causes)], causes


def overwritten(content, after, value):
    start = content.index(after) + len(after)
    return content[:start] + value + content[start + len(value) :]


@pytest.mark.parametrize(
    ("element", "value"),
    [
        (b"\x44\x89\x88", struct.pack(">d", 9000)),
        (b"\x23\xe3\x83\x84", (20_000_000).to_bytes(4)),
    ],
    ids=["a duration beyond the last frame", "a nominal rate above the real one"],
)
def test_a_whole_video_is_not_cut_off(element, value, tmp_path):
    path = tmp_path / "clip.mkv"
    frames, causes = read_video(path, overwritten(write_video(path, "MJPG"), element, value))
    assert cv2.VideoCapture(str(path)).get(cv2.CAP_PROP_FRAME_COUNT) > 80
    assert (len(frames), causes) == (40, [])


@pytest.mark.parametrize("name", ["clip.mkv", "clip.avi"])
@pytest.mark.parametrize("is_padded", [False, True])
def test_half_a_video_is_cut_off(name, is_padded, tmp_path):
    whole = write_video(tmp_path / name, "MJPG")
    half = whole[: len(whole) // 2].ljust(len(whole) if is_padded else 0, b"\0")
    frames, (cause,) = read_video(tmp_path / name, half)
    assert 10 < len(frames) < 25
    assert "cut off" in cause


def test_a_video_is_turned_upright_whatever_opencv_would_do(tmp_path, monkeypatch):
    path, opening = tmp_path / "clip.mp4", cv2.VideoCapture

    def as_version_4_11(*arguments):
        capture = opening(*arguments)
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
        return capture

    monkeypatch.setattr(cv2, "VideoCapture", as_version_4_11)
    whole = write_video(path, "mp4v")
    matrix = whole.index(b"tkhd") + 44
    clockwise = struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0)
    frames, _ = read_video(path, whole[:matrix] + clockwise + whole[matrix + 20 :])
    assert frames[0].shape == (64, 48, 3)
    assert frames[0][:6].min() > 200
