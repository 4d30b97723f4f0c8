import http.client
import io
import json
import os
import re
import shutil
import signal
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from commands import TINY, call, spawn
from losslab.demo.answers import DemoModels
from losslab.demo.server import MAX_UPLOAD, Server
from samples import SEVEN, photographed, seven

BROWSER = next(filter(None, map(shutil.which, ["chromium", "google-chrome", "chromium-browser"])), None)


@contextmanager
def serving(path):
    with Server(DemoModels.of(path), 0) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def server(mnist_run):
    with serving(mnist_run.folder) as server:
        yield server


def ask(port, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    connection.request("GET" if body is None else "POST", path, body, headers)
    response = connection.getresponse()
    return response.status, response.read()


def png(picture):
    picture.save(content := io.BytesIO(), "png")
    return content.getvalue()


def test_the_answer_is_predicts(server, mnist_run):
    status, content = ask(server.server_address[1], "/predict", png(photographed(seven())))
    (answer,) = json.loads(content)["answers"]
    assert (status, answer["prediction"]) == (200, "7")
    np.testing.assert_array_equal(
        answer["probabilities"], mnist_run.predict(photographed(seven())).probabilities[0]
    )


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("/", None, {"Host": "localhost:9000"}, 200),
        ("/", None, {"Host": "other.example"}, 403),
        ("/models", None, {"Host": "127.0.0.1.other.example"}, 403),
        ("/predict", b"", {"Origin": "http://other.example"}, 403),
        ("/predict", b"", {"Origin": "http://127.0.0.1:1"}, 403),
        ("/predict", b"", {"Origin": "null"}, 403),
        ("/predict", b"", {"Content-Length": str(MAX_UPLOAD + 1)}, 413),
        ("/predict", b"", {"Content-Length": "-1"}, 411),
        ("/predict", b"no picture", {}, 400),
        ("/predict", png(seven())[:300], {}, 400),
        ("/mine.txt", None, {}, 404),
        ("/../server.py", None, {}, 404),
        ("/result.json", None, {}, 404),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else str(value),
)
def test_only_the_pages_own_requests_are_served(server, path, body, headers, status):
    Path("mine.txt").write_text("private")
    assert ask(server.server_address[1], path, body, **headers)[0] == status
    assert server.server_address[0] == "127.0.0.1"


def test_a_taken_port_and_a_table_run_are_named(server, mnist_run, train, capsys):
    port = server.server_address[1]
    assert call("demo", f"run={mnist_run.folder}", f"port={port}") == 1
    assert f"Port {port} is taken" in capsys.readouterr().err
    assert call("demo", f"run={train(*TINY).folder}") == 1 and "pictures" in capsys.readouterr().err


def test_the_command_serves_until_ctrl_c(mnist_run):
    process = spawn("demo", f"run={mnist_run.checkpoint}", "port=0")
    try:
        port = next(
            int(found[1]) for line in process.stdout if (found := re.search(r"127.0.0.1:(\d+)", line))
        )
        assert b"<canvas" in ask(port, "/")[1]
    finally:
        os.kill(process.pid, signal.SIGINT)
    assert process.communicate(timeout=30)[1] == "" and process.returncode == 0


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_in_a_browser_each_loss_answers_a_mouse_a_finger_and_a_photo(train):
    sweep = train("-m", "model=softmax", "loss=ce,hinge", "trainer.max_epochs=1", "hydra.launcher.workers=1")
    photographed(seven()).save("a.jpg")
    Path("a.txt").write_text("no picture")
    with serving(sweep.sweep) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=["--disable-quic"])
        page, requests, errors = (
            browser.new_page(viewport={"width": 360, "height": 740}, has_touch=True),
            [],
            [],
        )
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server.url)
        expect(page.locator("h2")).to_have_text(["loss=ce", "loss=hinge"])
        box, answers, sevens = (
            page.locator("canvas").bounding_box(),
            page.locator("output"),
            [re.compile("^7 ")] * 2,
        )
        points = [
            {"x": box["x"] + (0.2 + 0.6 * x) * box["width"], "y": box["y"] + (0.2 + 0.6 * y) * box["height"]}
            for x, y in SEVEN
        ]

        def check_and_clear():
            expect(answers).to_have_text(sevens)
            bars = page.locator("meter").evaluate_all("bars => bars.map(bar => bar.value)")
            assert np.reshape(bars, (2, 10)).sum(1) == pytest.approx(1) and bars[7] != bars[17]
            assert (
                page.locator("figure img").evaluate("async seen => (await seen.decode(), seen.naturalWidth)")
                == 28
            )
            page.get_by_text("Clear").click()
            expect(answers).to_have_text(["", ""])

        page.mouse.move(**points[0])
        page.mouse.down()
        for point in points[1:]:
            page.mouse.move(**point, steps=3)
        page.mouse.up()
        check_and_clear()
        screen = page.context.new_cdp_session(page)
        for kind, at in zip(["Start", "Move", "Move", "End"], [*([p] for p in points), []], strict=True):
            screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": at})
        check_and_clear()
        drop = (
            "b => { const d = new DataTransfer(); d.items.add(new File([new Uint8Array(b)], 0)); return d }"
        )
        page.dispatch_event(
            "body", "drop", {"dataTransfer": page.evaluate_handle(drop, list(Path("a.jpg").read_bytes()))}
        )
        check_and_clear()
        page.set_input_files("input", "a.txt")
        expect(page.locator("#status")).to_contain_text("not a picture")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert not errors and all(url.startswith((server.url, "data:")) for url in requests)
