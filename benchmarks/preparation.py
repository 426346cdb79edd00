"""Measures of --mode=prepare. Each runs in a process of its own."""

import itertools
import json
import time
from pathlib import Path

import tensorflow as tf

from benchmarks.job import Figures, Job, peak_gigabytes
from data_pipeline.detokenization import detokenize
from data_pipeline.readers import read_documents
from data_pipeline.tokenization import tokenize
from pgn_keras import cli
from pgn_keras.cli.arguments import parse_command


def prepare(job: Job) -> Figures:
    """The job's file 10 and 100 times over. Its words stay the same, so memory should too."""
    figures = {}
    for copies in (10, 100):
        folder = job.scratch / f"{copies} copies"
        folder.mkdir()
        for index in range(copies):
            (folder / f"{index}.bin").symlink_to(job.data.resolve())
        figures[f"{copies} copies, articles/s"] = _articles_per_second(folder)
        figures[f"{copies} copies, peak memory, GB"] = peak_gigabytes()
    return figures


def prepare_raw(job: Job) -> Figures:
    """The job's articles, cased and punctuated as ordinary text again, ten times over."""
    documents = list(read_documents(str(job.data)))
    columns = []
    for texts in ([d.article for d in documents], [d.summary for d in documents]):
        tokens = tokenize(tf.constant(texts), tf.fill([len(texts)], True))
        columns.append([text.decode() for text in detokenize(tokens.words, tokens).numpy()])
    lines = [json.dumps({"article": a, "summary": s}) + "\n" for a, s in zip(*columns, strict=True)]
    path = job.scratch / "raw.jsonl"
    path.write_text("".join(itertools.chain.from_iterable([lines] * 10)))
    return {"articles/s": _articles_per_second(path)}


def _articles_per_second(source: Path) -> float:
    output, started = Path(f"{source}.prepared"), time.perf_counter()
    cli.run(parse_command(["--mode=prepare", f"--data_path={source}", f"--output={output}"]))
    seconds = time.perf_counter() - started
    return json.loads((output / "corpus.json").read_text())["examples"] / seconds
