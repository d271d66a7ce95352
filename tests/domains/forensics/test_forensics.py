import datetime
import hashlib
import io
import json
import socket
import zipfile

import c2pa
import httpx
import numpy as np
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from helpers import csv_rows, encoded, findings, texture
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps, PngImagePlugin

import sortal
from sortal.core.data.masks import read_mask
from sortal.core.data.options import DataOptions
from sortal.core.data.read import read_dataset
from sortal.core.scoring.pixels import pixel_scores
from sortal.domains.forensics.cues import trace_maps as traces
from sortal.domains.forensics.traces_method import TRACES

BOX = 160, 96, 288, 208


def photo(seed, noise=4, size=(384, 288)):
    scene = np.asarray(texture(seed, size, cells=24), float)
    grain = np.random.default_rng(seed).normal(0, noise, scene.shape)
    return Image.fromarray((scene + grain).clip(1, 254).astype(np.uint8))


def through_jpeg(image, quality):
    return Image.open(io.BytesIO(encoded(image, "JPEG", quality=quality))).convert("RGB")


def pasted(host, part):
    edited = host.copy()
    edited.paste(part.crop(BOX), BOX)
    return edited


def spliced():
    return pasted(through_jpeg(photo(1), 75), photo(2))


def cues(found):
    return [clue.cue for clue in found.findings]


def area_under_curve(found, box=BOX):
    mask = Image.new("1", found.size)
    mask.paste(1, box)
    return pixel_scores(np.asarray(found.heat_map()), np.asarray(mask))[2]


@pytest.mark.parametrize("quality", [None, 70, 95])
def test_an_untouched_photo_gives_a_quiet_map(quality):
    (found,) = sortal.forensics(encoded(photo(1), "JPEG" if quality else "PNG", quality=quality))
    assert not found.findings
    assert found.heat.max() < 0.3
    skipped = {view.title for view in found.views if view.jpeg is None}
    assert ("JPEG ghosts" in skipped) == (quality is None)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_part_without_the_earlier_compression_is_found(kind):
    (found,) = sortal.forensics(encoded(spliced(), kind, quality=95))
    assert cues(found)[0] == "compression"
    np.testing.assert_allclose(found.findings[0].boxes[0], BOX, atol=16)
    assert area_under_curve(found) > 0.97


def test_other_noise_shows_in_the_heat_map():
    assert area_under_curve(sortal.forensics(pasted(photo(1, 2), photo(1, 5)))[0]) > 0.97


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda part: part, "each other."),
        (ImageOps.mirror, "mirrored"),
        (lambda part: part.rotate(20, Image.Resampling.BICUBIC), "turned by 20°"),
        (lambda part: part.resize((120, 120)), "scaled by 1.2"),
    ],
)
def test_copies_are_found_and_described(change, words):
    host = photo(3)
    host.paste(change(host.crop((20, 20, 120, 120))), (230, 150))
    (found,) = sortal.forensics(host)
    assert cues(found)[0] == "copy_move"
    assert words in found.findings[0].detail


@pytest.mark.parametrize("orientation", range(2, 9))
def test_maps_turn_with_the_picture(orientation):
    exif, mask = Image.Exif(), Image.new("L", (384, 288))
    exif[274] = orientation
    mask.paste(255, BOX)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded(mask, exif=exif))))
    (found,) = sortal.forensics(encoded(spliced(), "JPEG", quality=95, exif=exif))
    assert found.size == upright.size
    assert area_under_curve(found, upright.getbbox()) > 0.97


@settings(max_examples=15)
@example(33, 40_000, 255, True)
@given(st.integers(32, 200), st.integers(32, 200), st.sampled_from([0, 1, 255]), st.booleans())
def test_any_size_and_flatness_gives_a_finite_map(height, width, spread, as_jpeg):
    pixels = np.random.default_rng(0).integers(0, spread + 1, (height, width, 3), np.uint8)
    (found,) = sortal.forensics(encoded(Image.fromarray(pixels), "JPEG" if as_jpeg else "PNG"))
    assert found.error is None
    assert 0 <= found.heat.min() <= found.heat.max() <= 1


def test_the_command_writes_pages_maps_and_an_index(cli, tmp_path):
    tags = PngImagePlugin.PngInfo()
    tags.add_text("Comment", "<script>alert(1)</script>")
    photo(1).save(tmp_path / "index.png", pnginfo=tags)
    photo(1).save(tmp_path / "a#.jpg")
    spliced().save(tmp_path / "a#.png")
    (tmp_path / "broken.jpg").write_bytes(b"no")
    for _ in range(2):  # Its own outputs are no inputs the second time.
        status, output, _ = cli("forensics", tmp_path, "--out", out := tmp_path / "out")
    assert status == 1
    assert [bool(row["findings"]) for row in csv_rows(output)] == [False, True, False, False]
    with Image.open(out / "a#-2.heatmap.png") as heat:
        assert (heat.mode, heat.size) == ("L", (384, 288))
    index = (out / "index.html").read_text()
    assert index.index("a%23-2.html") < index.index("a%23.html") < index.index("broken.jpg")
    assert "&lt;script&gt;alert" in (out / "index-2.html").read_text()
    stored = json.loads((out / "a#.json").read_text())
    assert stored["sha256"] == hashlib.sha256((tmp_path / "a#.jpg").read_bytes()).hexdigest()
    assert len(stored["jpeg_tables"]) == 2


def test_users_files_are_not_overwritten_and_limits_are_named(tmp_path, monkeypatch):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(sortal.SortalError, match="would be overwritten"):
        sortal.forensics(photo(1), out=tmp_path)
    monkeypatch.setattr(traces, "MAX_PIXELS", 10**5)
    errors = [one.error for one in sortal.forensics([photo(1), photo(1, size=(20, 90))])]
    assert "limit" in errors[0]
    assert "too small" in errors[1]


def test_a_near_copy_shows_what_was_changed(tmp_path):
    for seed in range(6):
        photo(seed).save(tmp_path / f"{seed}.jpg")
    edited = photo(4)
    edited.paste("white", (170, 110, 220, 160))
    suspect = ImageOps.mirror(edited).crop((20, 10, 364, 268)).point(lambda level: 0.9 * level)
    changed, other, own = sortal.forensics(
        [suspect, photo(9), tmp_path / "2.jpg"], against=tmp_path
    )
    assert [match["path"] for match in changed.matches] == [str(tmp_path / "4.jpg")]
    np.testing.assert_allclose(changed.findings[0].boxes[0], (144, 100, 194, 150), atol=8)
    assert not other.matches
    assert not own.matches


def test_a_generators_tags_are_named():
    tags = PngImagePlugin.PngInfo()
    tags.add_text("parameters", "a cat\nSteps: 20, Sampler: Euler")
    xmp = b'<x Iptc4xmpExt:DigitalSourceType="http://x/trainedAlgorithmicMedia"/>'
    found = sortal.forensics([encoded(photo(1), pnginfo=tags), encoded(photo(1), "JPEG", xmp=xmp)])
    assert list(map(cues, found)) == [["generator"], ["generator"]]


def signed(content):
    root, own = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    names = [x509.Name.from_rfc4514_string(f"CN={one},O={one}") for one in ("Root", "Test camera")]
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    builder = x509.CertificateBuilder(names[0], names[1], own.public_key(), 1, now - day, now + day)
    for extension in (
        x509.BasicConstraints(False, None),
        x509.KeyUsage(True, *[False] * 8),
        x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.EMAIL_PROTECTION]),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(root.public_key()),
    ):
        builder = builder.add_extension(extension, critical=False)
    certificate = builder.sign(root, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    signer = c2pa.Signer.from_callback(
        lambda data: own.sign(data, ec.ECDSA(hashes.SHA256())),
        c2pa.C2paSigningAlg.ES256,
        certificate.decode(),
    )
    source = "http://cv.iptc.org/newscodes/digitalsourcetype/digitalCapture"
    actions = {"actions": [{"action": "c2pa.created", "digitalSourceType": source}]}
    result = io.BytesIO()
    manifest = c2pa.Builder({"assertions": [{"label": "c2pa.actions", "data": actions}]})
    manifest.sign(signer, "image/jpeg", io.BytesIO(content), result)
    return result.getvalue()


def test_content_credentials_are_shown_and_checked():
    content = signed(encoded(photo(1), "JPEG"))
    whole, altered = sortal.forensics([content, content[:-40] + b"\1\2" + content[-38:]])
    assert (whole.credentials["state"], whole.credentials["signed by"]) == ("Valid", "Test camera")
    assert (whole.credentials["source"], cues(whole)) == ("digitalCapture", [])
    assert "credentials" in cues(altered)


def test_credentials_that_lie_online_are_not_fetched():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        xmp = (
            '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF><rdf:Description dcterms:provenance='
            f'"http://127.0.0.1:{listener.getsockname()[1]}/m.c2pa"/></rdf:RDF></x:xmpmeta>'
        )
        (found,) = sortal.forensics(encoded(photo(1), "JPEG", xmp=xmp.encode()))
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert found.credentials["state"] == "Elsewhere"


def test_the_server_examines_a_dropped_picture(start_server, page, tmp_path):
    _, address = start_server("serve", "--token", "a-long-secret")
    spliced().save(tmp_path / "a.png")
    assert httpx.post(f"{address}forensics", files={"file": b"x"}).status_code == 401
    token = {"Authorization": "Bearer a-long-secret"}
    assert httpx.post(f"{address}forensics", files={"file": b"x"}, headers=token).status_code == 422
    page.goto(f"{address}#token=a-long-secret")
    page.set_input_files("#files", tmp_path / "a.png")
    assert "earlier JPEG" in page.frame_locator("#report").locator(".verdict").inner_text()


@pytest.fixture(scope="module")
def forged(tmp_path_factory):
    """Blur in strong grain, in crops so large that the least edit still covers some cells."""
    hosts = [photo(seed, 20 + seed % 3, (176, 176)) for seed in range(10)]
    folder = tmp_path_factory.mktemp("forged")
    return sortal.forge(hosts, out=folder, pairs=40, size=160, edits=["blur"], qualities=[95])


def test_forged_twins_differ_inside_the_mask_alone(cli, tmp_path):
    for seed in range(3):
        photo(seed).save(tmp_path / f"{seed}.png")
    command = "forge", tmp_path, "--out", tmp_path / "data", "--pairs", 45, "--size", 128
    assert cli(*command)[0] == 0
    rows = csv_rows(tmp_path / "data" / "labels.csv")
    assert len({edit for row in rows[1::2] for edit in row["edit"].split("+")}) == 6
    for plain, edited in zip(rows[::2], rows[1::2], strict=True):
        names = plain["path"], edited["path"], edited["mask"]
        first, second, mask = (Image.open(tmp_path / "data" / name) for name in names)
        assert (first.quantization, first.size) == (second.quantization, mask.size)
        gap, inside = abs(np.asarray(first, int) - np.asarray(second)), np.asarray(mask)
        assert gap[inside].mean() > 3 * gap[~inside].mean()
    assert "not an empty folder" in cli(*command)[2]
    assert "two or more" in cli("forge", tmp_path / "0.png", "--out", tmp_path / "other")[2]


@pytest.mark.slow
def test_traces_learns_where_edits_are(forged, tmp_path):
    quick = {"epochs": 12, "width": 16, "patch": 64, "batch": 8, "rate": 0.02}
    run = sortal.train(forged, method="traces", settings=quick, out=tmp_path / "run")
    assert "each group" in run.metrics["protocol"]
    assert not findings(run, "shortcut") + findings(run, "conflicting_labels")
    assert run.metrics["roc_auc"]["value"] > 0.9
    scores = sortal.evaluate(run.model, forged, out=tmp_path / "again").metrics
    assert scores["pixel_auc"]["value"] > 0.9
    assert scores["pixel_f1"]["value"] > scores["pixel_iou"]["value"] > 0.3
    (explained,) = run.model.explain(photo(1, size=(203, 117)))
    assert explained.heat.shape == (14, 25)


@pytest.mark.parametrize("change", ["crop", "rotate", "spin"])
def test_traces_refuses_changes_that_resample(photos, tmp_path, change):
    with pytest.raises(sortal.SortalError, match=f"by {change}: .*JPEG grid"):
        sortal.train(photos, method="traces", settings={"augment": ["flip", change]}, out=tmp_path)


def test_traces_keeps_its_changes_for_classes_called_0_and_1():
    dataset = read_dataset([photo(1), photo(2)], DataOptions(), [0, 1])
    assert TRACES.suited_to(dataset).augment == ("flip", "quarter-turn", "recolour")


@pytest.mark.parametrize(
    "place", ["masks/{}.png", "Tp/{}_gt.png", "Tp/edgemask/{}_edgemask.jpg", "Ground Truth/{}.png"]
)
def test_masks_are_never_pictures_or_classes(tmp_path, place):
    mask = Image.new("L", (96, 96))
    mask.paste(1 if place.endswith("png") else 255, (0, 0, 48, 48))
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        for number in range(3):
            archive.writestr(f"Au/a{number}.png", encoded(texture(number)))
            archive.writestr(f"Tp/t{number}.png", encoded(texture(number + 3)))
            archive.writestr(place.format(f"t{number}"), encoded(mask))
    dataset = read_dataset(tmp_path / "data.zip", DataOptions())
    assert dataset.classes == ["Au", "Tp"]
    assert [one.mask is not None for one in dataset.examples] == [False] * 3 + [True] * 3
    assert read_mask(dataset.examples[-1], (2, 2)).tolist() == [[True, False], [False, False]]


@pytest.mark.parametrize("make", [texture, lambda seed: Image.new("L", (9, 9), seed)])
def test_a_class_of_photos_or_drawings_may_be_called_mask(tmp_path, make):
    for seed, name in enumerate(("mask", "sock")):
        (tmp_path / name).mkdir()
        make(seed).save(tmp_path / name / "1.png")
    assert read_dataset(tmp_path, DataOptions()).classes == ["mask", "sock"]


def test_pixel_scores_by_hand():
    chances, mask = np.array([[0.9, 0.4, 0.6, 0.1]]), np.array([[True, True, False, False]])
    assert pixel_scores(chances, mask) == pytest.approx((0.5, 1 / 3, 0.75))
