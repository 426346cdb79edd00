"""--mode=serve, on a socket of the loopback interface."""

import base64
import contextlib
import dataclasses
import http.client
import json
import re
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import uvicorn

from pgn_keras import Summarizer
from pgn_keras.decoding.summary import Summary
from pgn_keras.serving import engine
from pgn_keras.serving.app import make_app
from pgn_keras.serving.batcher import Batcher
from pgn_keras.serving.listening import bound_socket
from tests import small_models
from tests.commands import ROOT, finish, spawn

ARTICLE = (ROOT / "docs" / "article.txt").read_text()
PREDICT = "/v1/models/news:predict"


def call(port, body=None, path=PREDICT, headers=None):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as client:
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        client.request("GET" if body is None else "POST", path, content, headers or {})
        response = client.getresponse()
        return response.status, json.loads(response.read())


@pytest.fixture(scope="module")
def echo():
    """The real server, whose summaries repeat their orders and wait while `go` is clear."""
    go = threading.Event()
    go.set()

    def summarize(_, orders):
        go.wait()
        if any(text == "secret" for text, _ in orders):
            raise RuntimeError("secret")
        return [
            Summary(
                "", text[:50], f"{c.summary_style} {c.sentences} {c.max_words}", 0, False, [[0, 4]]
            )
            for text, c in orders
        ]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine, "_summarize", summarize)
        model = small_models.build(salience=True, max_dec_steps=30)
        with engine.Engine(model, max_queue=4) as running, bound_socket("127.0.0.1", 0) as bound:
            server = uvicorn.Server(
                uvicorn.Config(make_app(running, "news"), log_config=None, ws="none")
            )
            bound.listen()
            thread = threading.Thread(target=server.run, args=([bound],))
            thread.start()
            yield bound.getsockname()[1], go
            go.set()
            server.should_exit = True
            thread.join()


def test_it_speaks_each_form_of_servings_calls(echo):
    port, _ = echo
    rows = [{"article": "a", "sentences": 2}, "b", {"b64": base64.b64encode("é".encode()).decode()}]
    _, body = call(port, {"instances": rows, "signature_name": "abstractive", "max_words": 9})
    assert [(row["summary"], row["tokens"]) for row in body["predictions"]] == [
        ("a", "abstractive 2 None"),
        ("b", "abstractive None 9"),
        ("é", "abstractive None 9"),
    ]
    for inputs in ({"article": ["a", "\ud83d"]}, ["a", "\ud83d"]):
        _, body = call(port, {"inputs": inputs}, "/v1/models/news/versions/1:predict")
        assert body["outputs"]["summary"] == ["a", "\ud83d"]
    assert call(port, path="/v1/models/news")[1]["model_version_status"][0]["state"] == "AVAILABLE"
    assert call(port, path="/v1/models/other")[0] == call(port, path="/docs")[0] == 404


@pytest.mark.parametrize(
    ("body", "code", "named"),
    [
        (b"{", 400, "not JSON"),
        (b"[" * 100_000, 400, "not JSON"),
        (b"\xff\xfe\xfd", 400, "not JSON"),
        ([], 400, "JSON object"),
        ({}, 400, '"instances"'),
        ({"instances": []}, 400, "one article"),
        ({"instances": ["a", {"text": "b"}]}, 400, "instance 1: article"),
        ({"instances": [{"article": None}]}, 400, "string"),
        ({"instances": [{"b64": "?"}]}, 400, "Base64"),
        ({"instances": ["a"], "style": "poetic"}, 400, "extractive"),
        ({"instances": ["a"], "sentences": True}, 400, "sentences"),
        ({"instances": ["a"], "max_words": 0}, 400, "max_words"),
        ({"instances": ["a"], "max_words": 50, "style": "abstractive"}, 400, "--max_dec_steps=65"),
        ({"instances": [""] * 4097}, 413, "4,096"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_its_cause(echo, body, code, named):
    status, answer = call(echo[0], body)
    assert status == code and named in answer["error"]


def test_a_large_body_is_refused_whether_or_not_it_says_so(echo):
    port, _ = echo
    assert call(port, b"", headers={"Content-Length": "10000001"})[0] == 413
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as client:
        client.request("POST", PREDICT, iter([b" " * 1_000_001] * 10))
        assert client.getresponse().status == 413


def test_a_full_queue_gets_503_and_a_failure_logs_no_text(echo, caplog):
    port, go = echo
    go.clear()
    with ThreadPoolExecutor() as pool:
        held = pool.submit(call, port, {"instances": ["a"] * 40})
        time.sleep(0.5)
        refused = call(port, {"instances": ["b"]})
        go.set()
        assert refused[0] == 503 and len(held.result()[1]["predictions"]) == 40
    status, answer = call(port, {"instances": ["secret"]})
    assert (
        status == 500 and "RuntimeError" in caplog.text and "secret" not in f"{caplog.text}{answer}"
    )
    assert call(port, {"instances": ["a"]})[0] == 200


def test_what_arrives_during_a_batch_makes_the_next():
    batches, started, go = [], threading.Event(), threading.Event()

    def work(items):
        batches.append(items)
        started.set(), go.wait()
        return [-item for item in items]

    batcher = Batcher(work, size=3, threads=1)
    futures = [batcher.submit(0)]
    started.wait()
    futures += map(batcher.submit, range(1, 6))
    go.set()
    assert [future.result() for future in futures] == [0, -1, -2, -3, -4, -5]
    assert batches == [[0], [1, 2, 3], [4, 5]]
    batcher.close()


def test_the_page_keeps_text_as_text_and_loads_nothing_else(echo, browser):
    address, page, requests = f"http://127.0.0.1:{echo[0]}/", browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    text = "\n<b>é</b> $name\n</textarea><img src=x>&amp;"
    page.goto(address)
    page.get_by_label("Article").fill(text)
    page.get_by_label("Style").select_option("abstractive")
    page.get_by_label("Length").fill("2")
    page.get_by_role("button").click()
    assert (
        page.locator(".text").text_content() == text == page.get_by_label("Article").input_value()
    )
    assert page.locator(".text mark").text_content() == text[:4]
    assert page.get_by_label("Style").input_value() == "abstractive"
    page.get_by_label("Length").fill("500")
    page.get_by_label("Unit").select_option("max_words")
    page.get_by_role("button").click()
    assert "max_words=500" in page.get_by_role("alert").text_content()
    assert page.get_by_label("Article").input_value() == text
    assert page.locator("img, b, script").count() == 0 and set(requests) == {address}


def test_a_port_in_use_is_refused_before_any_compiling(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = cli("--mode=serve", f"--port={taken.getsockname()[1]}", fails=True)
    assert "in use" in outcome.error and "Compiling" not in outcome.err


@pytest.mark.slow
def test_the_command_gives_decodes_results_and_finishes_what_it_accepted():
    process = spawn("--mode=serve", "--port=0", "--batch_size=4")
    wishes = [{}, {"sentences": 1}, {"max_words": 120}, {"style": "abstractive", "max_words": 25}]
    try:
        expected = [Summarizer.pretrained(**wish).summarize([ARTICLE])[0] for wish in wishes]
        port = next(int(m[1]) for line in process.stderr if (m := re.search(r":(\d+)/ ", line)))
        _, body = call(port, {"instances": [{"article": ARTICLE, **wish} for wish in wishes]})
        for row, result in zip(body["predictions"], expected, strict=True):
            score = pytest.approx(result.mean_log_prob, abs=1e-5)
            assert row | {"id": "0"} == dataclasses.asdict(result) | {"mean_log_prob": score}
        assert len({result.summary for result in expected}) == 4

        with ThreadPoolExecutor() as pool:
            long = pool.submit(call, port, {"instances": [ARTICLE] * 60, "style": "abstractive"})
            time.sleep(0.5)
            process.send_signal(signal.SIGTERM)
            assert len(long.result()[1]["predictions"]) == 60
        assert "Skarn" not in "".join(finish(process)[1:])
    finally:
        process.kill()
