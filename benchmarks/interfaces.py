"""The ready model through the command, Python, the SavedModel and HTTP, in turn."""

import argparse
import asyncio
import contextlib
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import psutil

from data_pipeline.readers import ReadOptions, read_documents
from pgn_keras import Summarizer
from pgn_keras.process import program
from pgn_keras.settings.config import STYLES

_ROOT = Path(__file__).parent.parent
_COMMAND = [sys.executable, str(_ROOT / "run_summarization.py")]
_CLIENTS, _ROUNDS = 16, 5
_ARTICLES = {"extractive": 480, "abstractive": 96}


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def start_up(scratch: Path) -> None:
    def run(command: list[str]) -> None:
        environment = os.environ | {"XDG_CACHE_HOME": str(scratch)}
        subprocess.run(command, check=True, capture_output=True, env=environment)

    summarize, bare = (
        [*_COMMAND, str(_ROOT / "docs/article.txt")],
        [sys.executable, "-c", "import tensorflow"],
    )
    first = seconds(run, summarize)
    pairs = [(seconds(run, summarize), seconds(run, bare)) for _ in range(_ROUNDS)]
    later, alone = map(statistics.median, zip(*pairs, strict=True))
    print(f"One article: {first:.1f} s with an empty cache, then {later:.1f} s.")
    print(f"Over TensorFlow's import, {alone:.1f} s: {first / alone:.2f} and {later / alone:.2f}.")


@contextlib.contextmanager
def server() -> Iterator[tuple[int, psutil.Process]]:
    started = time.perf_counter()
    with subprocess.Popen(
        [*_COMMAND, "--mode=serve", "--port=0"], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            ports = (re.search(r":(\d+)/ ", line) for line in process.stderr or ())
            port = int(next(filter(None, ports))[1])
            print(f"The server listens after {time.perf_counter() - started:.0f} s.")
            yield port, psutil.Process(process.pid)
        finally:
            process.terminate()


def post_each(port: int, articles: Sequence[str], style: str) -> None:
    """One request an article. A full HTTP client would take much of the cores from the server."""
    waiting = iter(articles)

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for article in waiting:
            body = json.dumps({"instances": [{"article": article}], "style": style}).encode()
            head = b"POST /v1/models/news:predict HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n"
            writer.write(head % len(body) + body)
            answer = await reader.readuntil(b"\r\n\r\n")
            if not (found := re.match(rb"(?s)HTTP/1.1 200 .*content-length: (\d+)", answer)):
                sys.exit(f"A request failed: {answer!r}")
            await reader.readexactly(int(found[1]))
        writer.close()

    async def crowd() -> None:
        await asyncio.gather(*(client() for _ in range(min(_CLIENTS, len(articles)))))

    asyncio.run(crowd())


def throughput(articles: list[str], port: int, scratch: Path) -> None:
    import tensorflow as tf

    export = ["--mode=export", "--pretrained=news", f"--export_dir={scratch / 'served'}"]
    subprocess.run([*_COMMAND, *export], check=True, capture_output=True)
    saved = tf.saved_model.load(str(scratch / "served" / "1"))
    for style in STYLES:
        texts = list(itertools.islice(itertools.cycle(articles), _ARTICLES[style]))
        interfaces: dict[str, Callable[..., object]] = {
            "Python": Summarizer.pretrained(style=style).summarize,
            "SavedModel": lambda some, style=style: saved.signatures[style](
                article=tf.constant(some)
            ),
            "HTTP": lambda some, style=style: post_each(port, some, style),
        }
        rounds = [
            {name: seconds(work, texts) for name, work in interfaces.items()}
            for _ in range(_ROUNDS + 1)
        ][1:]
        for name, work in interfaces.items():
            rate = len(texts) / statistics.median(times[name] for times in rounds)
            share = statistics.median(times["Python"] / times[name] for times in rounds)
            alone = statistics.median(seconds(work, [text]) for text in texts[:30])
            print(f"{style}, {name}: {rate:.0f}/s ({share:.0%}), one in {1000 * alone:.0f} ms.")
        rate = _command_rate(texts * 3, style, scratch)
        print(f"{style}, command: {rate:.0f}/s once started.", flush=True)


def _command_rate(texts: list[str], style: str, scratch: Path) -> float:
    path = scratch / "articles.jsonl"
    path.write_text("".join(json.dumps({"article": text}) + "\n" for text in texts))
    with subprocess.Popen(
        [*_COMMAND, str(path), f"--style={style}"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        times = [time.perf_counter() for _ in process.stdout or ()][4 * _CLIENTS - 1 :]
    return (len(times) - 1) / (times[-1] - times[0])


def endurance(articles: list[str], port: int, process: psutil.Process) -> None:
    texts = list(itertools.islice(itertools.cycle(articles), 2000))
    for done in range(2000, 10_001, 2000):
        post_each(port, texts, "extractive")
        print(f"After {done:,} requests the server holds {process.memory_info().rss / 1e6:.0f} MB.")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.interfaces", description=__doc__)
    parser.add_argument("articles", help="any corpus of raw articles")
    documents = read_documents(parser.parse_args().articles, ReadOptions(needs=("article",)))
    articles = [document.article for document in documents if document.article]
    with tempfile.TemporaryDirectory() as scratch:
        start_up(Path(scratch))
        with server() as (port, process), program.tensorflow():
            throughput(articles, port, Path(scratch))
            endurance(articles, port, process)


if __name__ == "__main__":
    main()
