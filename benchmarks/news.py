"""The ready model beside other summarizers, on raw news: ROUGE, articles a second and size."""

import argparse
import gzip
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pgn_keras import Summarizer
from pgn_keras.evaluation.rouge import score_summary
from pgn_keras.process import runtime
from pgn_keras.settings.config import STYLES
from pgn_keras.storage import ready_models

PEERS = ("lexrank", "google-t5/t5-small", "facebook/bart-large-cnn")

_SINGLES = 50
_PASSES = 5  # The median is reported.


class Outcome(NamedTuple):
    summaries: list[str]
    seconds: float = 0.0
    bytes: int = 0


def _ours(style: str, articles: list[str]) -> Outcome:
    """Through the Python interface, once each batch size has been compiled."""
    summarizer = Summarizer.pretrained(style=style)
    for count in (1, 4, 16):
        summarizer.summarize(articles[:count])

    def timed(texts: list[str]) -> tuple[list[str], float]:
        started = time.perf_counter()
        return [r.summary for r in summarizer.summarize(texts)], time.perf_counter() - started

    alone = statistics.median(timed([article])[1] for article in articles[:_SINGLES])
    print(f"{style}: one article takes {1000 * alone:.1f} ms", flush=True)
    files = ready_models.locate(ready_models.DEFAULT).rglob("*")
    summaries, seconds = sorted((timed(articles) for _ in range(_PASSES)), key=lambda x: x[1])[
        _PASSES // 2
    ]
    return Outcome(summaries, seconds, sum(path.stat().st_size for path in files if path.is_file()))


def _peer(python: Path, name: str, articles: list[str]) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch:
        given, written = Path(scratch, "in.json"), Path(scratch, "out.json")
        given.write_text(json.dumps(articles))
        script = Path(__file__).with_name("peers.py")
        subprocess.run([python, "-I", script, name, given, written], check=True)
        return Outcome(**json.loads(written.read_text()))


def _scored_form(texts: list[str]) -> list[str]:
    """Every system's text, and the references, go through the same tokenizer."""
    from data_pipeline.examples import as_tensor
    from data_pipeline.tokenization import tokenize_summaries

    lines = as_tensor(" ".join(text.split()) for text in texts)
    return [tokens.decode() for tokens in tokenize_summaries(lines).numpy()]


def _lead_three(articles: list[str]) -> Outcome:
    return Outcome([" ".join(text.split("\n")[:3]) for text in _scored_form(articles)])


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.news", description=__doc__)
    parser.add_argument("data", type=Path, help="FRANK's articles, as gzipped JSON Lines")
    parser.add_argument("--python", type=Path, help="an interpreter with the peers installed")
    parser.add_argument(
        "--systems", nargs="*", default=["lead-3", *STYLES, "stored-bart", *PEERS[:2]]
    )
    parser.add_argument("--every", type=int, default=1, help="use only every n-th article")
    flags = parser.parse_args()
    if not flags.python and set(flags.systems) & set(PEERS):
        parser.error("the peers need --python")
    runtime.start_tensorflow()
    with gzip.open(flags.data) as lines:
        records = [json.loads(line) for line in lines][:: flags.every]
    articles = [record["article"] for record in records]
    references = _scored_form([record["summary"] for record in records])
    for name in flags.systems:
        if name in STYLES:
            outcome = _ours(name, articles)
        elif name == "lead-3":
            outcome = _lead_three(articles)
        elif name == "stored-bart":  # Writing them anew takes two cores an hour.
            outcome = Outcome([" ".join(r["systems"]["bart"]["sentences"]) for r in records])
        else:
            outcome = _peer(flags.python, name, articles)
        pairs = zip(references, _scored_form(outcome.summaries), strict=True)
        rouge = " / ".join(f"{x:.2f}" for x in np.mean([score_summary(*pair) for pair in pairs], 0))
        words = np.mean([len(summary.split()) for summary in outcome.summaries])
        cost = (
            f", {len(articles) / outcome.seconds:.2f} articles/s, {outcome.bytes / 1e6:.1f} MB"
            if outcome.seconds
            else ""
        )
        print(f"{name}: ROUGE {rouge}, {words:.0f} words{cost}", flush=True)


if __name__ == "__main__":
    main()
