"""Measures of decoding. Each runs in a process of its own."""

import dataclasses
import itertools
import json
import statistics
import time
from collections.abc import Iterator
from typing import Any
from unittest import mock

import psutil
import tensorflow as tf

from benchmarks.job import (
    BEAM_SIZE,
    DECODE_STEPS,
    SOURCE_FLOP,
    TARGET_FLOP,
    Figures,
    Job,
    Yardstick,
    peak_gigabytes,
)
from data_pipeline import synthetic
from data_pipeline.documents import Document
from data_pipeline.readers import read_documents
from pgn_keras import Summarizer, cli
from pgn_keras.cli import chosen_data
from pgn_keras.cli.arguments import parse_command
from pgn_keras.decoding.beam_search import BeamSearch
from pgn_keras.storage.loading import new_model
from pgn_keras.training.inputs import gather_inputs


def long_articles(job: Job, count: int) -> list[str]:
    """Articles long enough that the search is held to its minimum."""
    articles = (document.article for document in read_documents(str(job.data)))
    return list(itertools.islice((a for a in articles if len(a.split()) > DECODE_STEPS), count))


def decode(job: Job) -> Figures:
    """Text to text through the Python interface. The weights are random; the work is the same."""
    command = job.command("--max_steps=0")
    cli.run(command)
    summarizer = Summarizer.load(
        command.options.run_folder, min_dec_steps=DECODE_STEPS, max_dec_steps=DECODE_STEPS
    )
    articles, yardstick = long_articles(job, 96), Yardstick()

    def seconds(texts: list[str]) -> float:
        yardstick.sample()
        started = time.perf_counter()
        summarizer.summarize(texts)
        return time.perf_counter() - started

    longest = [max(articles, key=len)]
    alone = [seconds(longest) for _ in range(6)][1:]
    batched = sum([seconds(articles[start : start + 16]) for start in range(0, 96, 16)][1:])
    source_tokens = sum(min(len(article.split()), 400) for article in articles[16:])
    flop = SOURCE_FLOP * source_tokens + TARGET_FLOP * BEAM_SIZE * DECODE_STEPS * 80
    return {
        "articles/s": 80 / batched,
        "efficiency, %": 100 * flop / batched / yardstick.flop_per_second,
        "one article, s": statistics.median(alone),
        "peak memory, GB": peak_gigabytes(),
    }


def presumm(job: Job) -> Figures:
    """PreSumm's search on one article, held to each length. Needs the presumm extra."""
    run = gather_inputs(job.command("--model=presumm", "--nocoverage")).run
    model = new_model(run)
    ids = model.codec.encode_source(
        tf.strings.split([max(long_articles(job, 96), key=len)]), 512
    ).to_tensor()
    figures = {}
    for steps in (50, 100, 200):
        config = dataclasses.replace(
            run.config, min_dec_steps=steps, max_dec_steps=steps, block_ngram=0
        )
        search, seconds = BeamSearch(model, config).search, []
        for _ in range(3):
            started = time.perf_counter()
            search(ids, tf.shape(ids)[1:]).ids.numpy()
            seconds.append(time.perf_counter() - started)
        figures[f"{steps} pieces, s"] = min(seconds[1:])
    return figures


def streaming(job: Job) -> Figures:
    """Resident memory while --mode=decode reads 100,000 short raw articles."""
    run = [f"--log_root={job.scratch}"]
    cli.run(parse_command(["--mode=train", "--max_steps=200", *run]))
    figures = {}
    real_read = chosen_data.documents

    def watched(*arguments: Any) -> Iterator[Document]:
        for count, document in enumerate(real_read(*arguments), 1):
            if count in (10_000, 50_000, 100_000):
                figures[f"memory at article {count}, MB"] = psutil.Process().memory_info().rss / 1e6
            yield document

    path = job.scratch / "many.jsonl"
    with path.open("w") as file:
        file.writelines(
            json.dumps({"article": d.article}) + "\n" for d in synthetic.generate("train", 100_000)
        )
    with mock.patch.object(chosen_data, "documents", watched):
        cli.run(
            parse_command(["--mode=decode", f"--data_path={path}", f"--output={path}.out", *run])
        )
    return figures
