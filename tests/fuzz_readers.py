"""Fuzz the readers: any bytes must give a result or a SortalError.

pip install atheris && python tests/fuzz_readers.py -max_total_time=120
"""

import io
import sys
import tempfile
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np
import soundfile
from helpers import encoded, texture
from PIL import Image

with atheris.instrument_imports(include=["sortal"]):
    from sortal.core.data.options import DataOptions
    from sortal.core.data.pictures import decode_picture
    from sortal.core.data.read import read_dataset
    from sortal.core.data.recordings.clips import Clips
    from sortal.core.data.recordings.recording import Hints
    from sortal.core.data.recordings.sound import SoundRecording
    from sortal.core.data.tags import read_tags
    from sortal.core.data.tiles import cut_dataset
    from sortal.core.errors import SortalError
    from sortal.domains.forensics.provenance import read_metadata

FOLDER = Path(tempfile.mkdtemp())
ROWS = "".join(f"{'ab'[n % 2]}," + ",".join(map(str, range(n, n + 12))) + "\n" for n in range(4))


def archive(content):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w") as packed:
        packed.writestr("a/1.csv", content)
        packed.writestr("b/2.csv", "time,x\n0,1\n1,3\n2,2\n")
    return saved.getvalue()


def arrays():
    saved = io.BytesIO()
    np.savez(saved, x=np.zeros((2, 4, 4), np.uint8), y=[0, 1])
    return saved.getvalue()


def sound(kind):
    saved = io.BytesIO()
    soundfile.write(saved, np.sin(np.arange(400) / 3), 8000, format=kind)
    return saved.getvalue()


def tags():
    exif = Image.Exif()
    exif.update({271: "Maker", 274: 6, 0x8825: {1: "N", 2: (1, 2, 3), 4: (4, 5, 6)}})
    return exif


SEEDS = [
    ("table.csv", b"path,label,split,group,mask\na.png,cat;dog,train,1,a.png\nb.png,dog,test,2,\n"),
    ("table.csv", b"file;class;x;y;w;h\na.png;cat;0;0;8;8\nb.png;dog;1;1,5;4;4\n"),
    ("table.csv", ROWS.encode()),
    ("table.ts", b"@classLabel true a b\n@data\n1,2,3,4:5,6,7,8:a\n4,3,?,1:8,7,6,5:b\n"),
    ("signal", b"time,x,y\ns,mV,mV\n0,1,2\n0.5,3,1\n1,2,5\n"),
    ("signal", b"Name,A\nRate,5\n\n1,05\n-0,5\n3,25\n4\n"),
    ("table.csv", b"time,x,y,z,label\n0,1,2,3,a\n1,2,1,0,a\n2,5,1,1,a\n3,1,1,2,a\n"),
    ("table.csv", b"path,label,video\na.png,\"['a', 'b']\",1\nb.png,\"{'a': 1.0}\",2\n"),
    ("data.zip", archive("1\n2\n4\n")),
    ("data.npz", arrays()),
    *(("sound", sound(kind)) for kind in ("WAV", "FLAC", "OGG", "MP3")),
    ("picture", encoded(texture(0, (8, 8)), "JPEG", exif=tags())),
    ("picture", encoded(texture(0, (8, 8)), "PNG", exif=tags())),
    ("picture", encoded(Image.fromarray(np.arange(64, dtype=np.uint16).reshape(8, 8)), "TIFF")),
]


def read(data):
    name, content = SEEDS[data[0] % len(SEEDS) if data else 0][0], data[1:]
    with suppress(SortalError):
        if name == "picture":
            header = decode_picture(content, 16).header
            read_tags(header), read_metadata(header)
            return
        if name == "sound":
            clips = Clips(rate=8000, shortest=0.05, usual=0.05, window=0.05)
            clips.signal(SoundRecording(content, name, Hints()))
            return
        if name == "signal":
            name, content = "data.zip", archive(content)
        (FOLDER / name).write_bytes(content)
        cut_dataset(read_dataset(FOLDER / name, DataOptions()), DataOptions(), None)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    (FOLDER / "corpus").mkdir()
    for name in ("a.png", "b.png"):
        texture(0, (16, 16)).save(FOLDER / name)
    for number, (_, seed) in enumerate(SEEDS):
        (FOLDER / "corpus" / str(number)).write_bytes(bytes([number]) + seed)
    atheris.Setup([*sys.argv, str(FOLDER / "corpus"), f"-artifact_prefix={FOLDER}/"], read)
    atheris.Fuzz()
