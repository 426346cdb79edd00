"""--mode=decode: summaries, their scores where there are references, and the report."""

import contextlib
import dataclasses
import itertools
import json
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from tqdm import tqdm

from data_pipeline import files
from data_pipeline.errors import UserError
from data_pipeline.examples import Tally
from data_pipeline.writers import beside, record_file, text_file
from pgn_keras.cli import chosen_data, chosen_run
from pgn_keras.decoding.results import Result, decode_documents
from pgn_keras.decoding.summary import Summary
from pgn_keras.decoding.tallies import Tallies
from pgn_keras.decoding.text_summarizer import TextSummarizer
from pgn_keras.evaluation.explanation import Explainer
from pgn_keras.evaluation.overlap import Overlap
from pgn_keras.evaluation.report import ReportEntry, attention_visualizer_data, render_report
from pgn_keras.evaluation.rouge import MOST_WORDS
from pgn_keras.evaluation.scoreboard import Scoreboard, can_be_scored, sentence_lines
from pgn_keras.settings.command import SYNTHETIC, Command, Options
from pgn_keras.storage.checkpoints import WEIGHTS, Checkpoint
from pgn_keras.storage.destinations import visualizer_path
from pgn_keras.storage.loading import load_for_decoding
from pgn_keras.storage.runs import Run

_FIELDS = [field.name for field in dataclasses.fields(Summary)]

_log = logging.getLogger(__name__)


def run(command: Command) -> None:
    options = command.options
    stored = chosen_run.open_run(command)
    for checkpoint in chosen_run.checkpoints(stored, options, WEIGHTS):
        _decode(command, stored, checkpoint)


def _decode(command: Command, stored: Run, checkpoint: Checkpoint) -> None:
    options, sources = command.options, chosen_data.data_paths(command, stored)
    documents = chosen_data.documents(command, stored)
    model = load_for_decoding(stored, checkpoint, command.settings)
    config = model.config
    results = decode_documents(TextSummarizer(model, config), documents, once=True)
    explainer = Explainer(model)
    entries: list[ReportEntry] = []
    tallies = Tallies(config, model.codec)
    may_write = not options.pretrained and files.is_writable(stored.folder)
    in_run = _free_folder(stored, checkpoint.progress.step) if may_write else None
    screen = beside(options.output, options.report)
    # Summaries on a terminal are progress enough, and a bar would be mixed into them.
    quiet = not options.output and sys.stdout.isatty()

    with contextlib.ExitStack() as stack:
        write = stack.enter_context(record_file(options.output, _FIELDS))
        scored = _ScoredOutputs(stored, in_run, stack)
        for index, result in enumerate(
            tqdm(results, unit=" articles", leave=False, disable=quiet or None)
        ):
            write(dataclasses.asdict(result.summary))
            if not options.output:
                _show(result, with_article=sources == (SYNTHETIC,), screen=screen)
            tallies.add(result)
            has_text = len(result.article_words) > 0
            if options.report and has_text and len(entries) < options.report_examples:
                entries.append(explainer.entry(result))
            if result.reference:
                scored.add(index, result)
        if not tallies.count:
            raise UserError(f"{', '.join(sources)} holds no record")
        scored.finish(screen)
    # Someone who only names files wants their summaries, and not the model's statistics.
    tallies.report(with_statistics=not command.inputs or bool(options.output))
    if options.report:
        _write_report(entries, options)


def _write_report(entries: list[ReportEntry], options: Options) -> None:
    with text_file(options.report) as file:
        file.write(render_report(entries))
    _log.info("Wrote %s.", options.report)
    if not entries or (path := visualizer_path(options)) is None:
        return
    if path.exists() and not options.overwrite:
        _log.info("%s is from an earlier report; --overwrite would replace it.", path)
        return
    files.write_text(path, json.dumps(attention_visualizer_data(entries[0])))
    _log.info("Wrote %s.", path)


def _show(result: Result, with_article: bool, screen: TextIO) -> None:
    line = result.summary.summary.replace("\n", " ")
    if with_article:
        print(f"Article: {result.document.article}\nSummary: {line}\n", file=screen)
    else:
        print(line, file=screen, flush=True)


class _ScoredOutputs:
    """The scores and, given a `destination`, the original's `decode_*` folder."""

    def __init__(self, stored: Run, destination: Path | None, stack: contextlib.ExitStack) -> None:
        self._stack, self._scoreboard, self._overlap = stack, Scoreboard(), Overlap(stored)
        self._destination, self._too_long = destination, Tally()
        self._folder: Path | None = None  # Made when the first reference is met.

    def add(self, index: int, result: Result) -> None:
        if not can_be_scored(result):
            self._too_long.add(result.document)
            return
        if self._destination and not self._folder:
            self._folder = self._stack.enter_context(
                files.atomic_directory(self._destination, durable=False)
            )
        if self._folder:
            texts = {"decoded": sentence_lines(result), "reference": result.reference}
            for kind, text in texts.items():
                (self._folder / kind).mkdir(exist_ok=True)
                (self._folder / kind / f"{index:06d}_{kind}.txt").write_bytes(text.encode())
        self._scoreboard.add(result)
        self._overlap.add(b" ".join(result.article_words))

    def finish(self, screen: TextIO) -> None:
        self._too_long.report(f"Not scored, for a summary or reference over {MOST_WORDS:,} words")
        if not self._scoreboard:
            return
        table = str(self._scoreboard)
        if self._folder:
            files.write_text(self._folder / "ROUGE_results.txt", f"{table}\n")
        self._stack.close()
        print(table, file=screen, flush=True)
        self._overlap.report()
        if self._folder:
            _log.info("Wrote %s.", self._destination)


def _free_folder(stored: Run, step: int) -> Path:
    return next(path for path in _folder_names(stored, step) if not path.exists())


def _folder_names(stored: Run, step: int) -> Iterator[Path]:
    config = stored.config
    how = f"{config.beam_size}beam_{config.min_dec_steps}mindec_{config.max_dec_steps}maxdec"
    if config.summary_style == "extractive":
        how = "extractive"
    name = f"decode_{config.search_source_limit}maxenc_{how}_ckpt-{step}"
    yield stored.folder / name
    yield from (stored.folder / f"{name}_{number}" for number in itertools.count(2))
