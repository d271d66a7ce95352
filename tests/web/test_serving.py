import http.client
import json
import re
import signal
import socket
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from helpers import csv_rows, encoded, png_chunks, texture, waves
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

import sortal
from sortal.web.guards import Limits
from sortal.web.prediction_page import create_app

NOISE = encoded(texture(0, tint=(128, 128, 128), cells=96))


def client_for(model, **limits):
    return TestClient(create_app(model, Limits(**limits)), "http://127.0.0.1")


@pytest.fixture
def client(run):
    return client_for(run.model)


def files(*contents):
    return [("file", (f"{place}.png", content)) for place, content in enumerate(contents)]


def test_the_server_answers_as_predict_does(client, run, photos):
    paths = sorted(photos.glob("*/1.png"))
    reply = client.post(
        "/predict?top=2", files=[("file", ("잎 <b>.png", p.read_bytes())) for p in paths]
    )
    expected = [one.to_dict(top=2) | {"path": "잎 <b>.png"} for one in run.predict(paths)]
    assert reply.json() == {"predictions": expected}


def test_signals_come_as_json_or_as_a_file(tmp_path):
    signals, labels = waves(24, 40)
    client = client_for(
        sortal.train(signals, labels, out=tmp_path, settings={"features": 420}).model
    )
    table = "\n".join(",".join(map(str, row)) for row in signals[:2]).encode()
    for request in (
        {"json": {"signals": signals[:2].tolist()}},
        {"files": {"file": ("s.csv", table)}},
    ):
        assert [
            one["label"] for one in client.post("/predict", **request).json()["predictions"]
        ] == ["0", "1"]
    assert (
        len(
            client.post("/explain", json={"signals": [signals[0].tolist()]}).json()["predictions"][
                0
            ]["heat"]
        )
        == 24
    )
    assert client.post("/predict", files=files(NOISE)).status_code == 422


def test_a_bad_file_gives_its_cause_and_the_rest_are_answered(client, photos):
    reply = client.post("/predict", files=files(b"text", (photos / "red/0.png").read_bytes()))
    assert reply.status_code == 422
    assert "0.png: not a picture" in reply.json()["detail"]
    assert reply.json()["predictions"][1]["label"] == "red"


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (b"", "text/plain"),
        (b"junk", "multipart/form-data"),
        (b"--b\r\nbroken", "multipart/form-data; boundary=b"),
        (b"[" * 100_000, "application/json"),
        (b'{"signals": [[1, [2]], "x"]}', "application/json"),
        (b'{"signals": [[1, 2, 3, 4, 5]], "rate": 3}', "application/json"),
        (b'{"signals": 3}', "application/json"),
    ],
    ids=range(7),
)
def test_a_malformed_request_gives_422(client, body, kind):
    assert client.post("/predict", content=body, headers={"content-type": kind}).status_code == 422


def test_no_request_can_name_a_file_and_none_is_stored(client, photos, monkeypatch):
    path = str(photos / "red/0.png")
    for request in (
        {"json": {"signals": [path]}},
        {"files": {"file": (path, b"")}},
        {"files": {"file": (None, path)}},
    ):
        assert client.post("/predict", **request).status_code == 422
    monkeypatch.delattr(tempfile, "TemporaryFile")
    assert (
        client.post("/predict", files=files(encoded(texture(0, (1000, 1000)), "BMP"))).status_code
        == 200
    )


def test_limits_give_413(run):
    client = client_for(run.model, max_bytes=200_000)
    giant = png_chunks((b"IHDR", bytes.fromhex("000186a0000186a00802000000")), (b"IDAT", b""))
    unannounced = {
        "content": iter([bytes(150_000)] * 2),
        "headers": {"content-type": "application/json"},
    }
    for request in (
        {"files": files(bytes(300_000))},
        unannounced,
        {"files": files(giant)},
        {"files": files(*[b"x"] * 1001)},
    ):
        assert client.post("/predict", **request).status_code == 413


def test_other_hosts_and_origins_are_refused(client):
    assert client.get("/model", headers={"host": "rebound.invalid"}).status_code == 403
    for origin, status in (("http://other.invalid", 403), ("null", 403), ("http://127.0.0.1", 200)):
        assert (
            client.post("/predict", files=files(NOISE), headers={"origin": origin}).status_code
            == status
        )


def test_a_token_guards_all_but_the_page(run, cli):
    client = client_for(run.model, token="a-long-secret")
    assert [client.get(path).status_code for path in ("/", "/health", "/model", "/metrics")] == [
        200,
        200,
        401,
        401,
    ]
    assert (
        client.get("/model", headers={"authorization": "Bearer a-long-secret"}).status_code == 200
    )
    status, _, messages = cli("serve", run.folder, "--host", "0.0.0.0")
    assert (status, "needs a token" in messages) == (2, True)


def test_metrics_say_when_to_retrain(client, photos):
    def gauges():
        families = text_string_to_metric_families(client.get("/metrics").text)
        return {(one.name, *one.labels.values()): one.value for f in families for one in f.samples}

    client.post("/predict", files=files(*(path.read_bytes() for path in photos.glob("*/*"))))
    assert (gauges()["sortal_retrain",], client.get("/drift").json()["advice"][:7]) == (
        0,
        "No need",
    )
    assert gauges()["sortal_class_share", "red", "now"] == pytest.approx(1 / 3)
    client.post("/predict", files=files(*[NOISE] * 60))
    assert gauges()["sortal_unfamiliar_share", "now"] >= 0.5
    assert (gauges()["sortal_retrain",], client.get("/drift").json()["advice"][:7]) == (
        1,
        "Retrain",
    )


def test_the_docs_need_no_other_host(client):
    links = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/") and client.get(link).status_code == 200 for link in links)
    assert "/predict" in client.get("/openapi.json").json()["paths"]


def test_a_port_in_use_gives_one_line(cli, run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, messages = cli("serve", run.folder, "--port", taken.getsockname()[1])
    assert (status, "in use" in messages) == (2, True)


def test_concurrent_answers_are_not_swapped(run, photos, start_server):
    address, paths = start_server("serve", run.folder)[1], sorted(photos.glob("*/*"))
    with httpx.Client(base_url=address, trust_env=False) as client, ThreadPoolExecutor(16) as pool:
        replies = list(
            pool.map(lambda path: client.post("/predict", files=files(path.read_bytes())), paths)
        )
    assert [one.json()["predictions"][0]["confidence"] for one in replies] == [
        one.confidence for one in run.predict(paths)
    ]


def test_a_full_queue_gives_503_and_sigterm_finishes_what_is_in_flight(run, start_server):
    process, address = start_server("serve", run.folder, "--max-queue", 1)
    request = httpx.Request("POST", f"{address}predict", files=files(NOISE))
    body, slow = request.read(), http.client.HTTPConnection(request.url.host, request.url.port)
    slow.request("POST", "/predict", body[:100], dict(request.headers))
    assert httpx.get(f"{address}health", trust_env=False).status_code == 200
    assert httpx.post(f"{address}predict", files=files(NOISE), trust_env=False).status_code == 503
    process.send_signal(signal.SIGTERM)
    time.sleep(0.3)
    slow.send(body[100:])
    assert json.load(slow.getresponse())["predictions"][0]["label"]
    assert process.wait() == 0


@pytest.mark.slow
def test_the_page(run, photos, start_server, page, tmp_path):
    page.on("filechooser", lambda _: None)  # Interception takes a moment to start.
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(start_server("serve", run.folder, "--token", "secret")[1] + "#token=secret")
    expect(page.locator("#about")).to_contain_text("blue, green, red")
    page.keyboard.press("Tab")
    uploads = {
        "=<b>red.png": (photos / "red/0.png").read_bytes(),
        "noise.png": NOISE,
        "bad.png": b"x",
    }
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Enter")
    chooser.value.set_files(
        [{"name": n, "mimeType": "image/png", "buffer": b} for n, b in uploads.items()]
    )
    cards = page.locator("#results li")
    expect(cards).to_contain_text(["not a picture", "Unlike the training data", "=<b>red.png"])
    expect(cards.last.get_by_alt_text("Heat map for red")).to_be_visible()

    for event, field in (("paste", "clipboardData"), ("drop", "dataTransfer")):
        page.evaluate(
            """([name, field, bytes]) => {
                const data = new DataTransfer();
                data.items.add(new File([new Uint8Array(bytes)], `${name}.png`));
                document.dispatchEvent(Object.assign(new Event(name), {[field]: data}));
            }""",
            [event, field, list((photos / "blue/0.png").read_bytes())],
        )
        expect(cards.first).to_contain_text(f"{event}.png")
    page.click("#camera")
    expect(page.locator("video")).to_have_js_property("readyState", 4)
    page.click("#camera")
    expect(cards.first).to_contain_text("camera-6.jpg")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

    with page.expect_download() as download:
        page.click("#download")
    rows = csv_rows(download.value.path())
    assert (len(rows), rows[0]["path"], rows[0]["label"]) == (6, "'=<b>red.png", "red")
