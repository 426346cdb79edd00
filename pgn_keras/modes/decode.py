"""--mode=decode: summaries, their scores where there are references, and the report."""

import contextlib
import itertools
import json
import logging
import sys
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from data_pipeline import files
from data_pipeline.errors import UserError
from data_pipeline.examples import Tally
from data_pipeline.preparation import report_unknown_rate
from pgn_keras.checkpoints import WEIGHTS, Checkpoint
from pgn_keras.command import SYNTHETIC, Command
from pgn_keras.decoding.explanation import Explainer
from pgn_keras.decoding.results import Result, decode_documents
from pgn_keras.decoding.scoring import Scoreboard, sentence_lines
from pgn_keras.decoding.text_summarizer import TextSummarizer
from pgn_keras.evaluation.report import ReportEntry, attention_visualizer_data, render_report
from pgn_keras.loading import load_for_decoding
from pgn_keras.modes import held_out
from pgn_keras.run_directory import Run

_log = logging.getLogger(__name__)


def run(command: Command) -> None:
    options = command.options
    held_out.refuse_overwriting(options, options.output, options.report)
    stored = held_out.open_run(command)
    for checkpoint in held_out.checkpoints(stored, options, WEIGHTS):
        _decode(command, stored, checkpoint)


def _decode(command: Command, stored: Run, checkpoint: Checkpoint) -> None:
    options, source = command.options, held_out.data_path(command, stored)
    documents = held_out.documents(command, stored, "test")
    config, model, _ = load_for_decoding(stored, checkpoint, command.settings)
    results = decode_documents(TextSummarizer(model, config), documents)
    explainer = Explainer(model, stored.vocabulary, stored.idf)
    entries: list[ReportEntry] = []
    empty, truncated, count = Tally(), Tally(), 0
    unknown = tokens = 0
    # Summaries on a terminal are progress enough, and a bar would be mixed into them.
    quiet = not options.output and sys.stdout.isatty()

    with contextlib.ExitStack() as stack:
        write = stack.enter_context(held_out.json_lines(options.output))
        scored = _ScoredOutputs(stored, checkpoint.progress.step, stack)
        for count, result in enumerate(
            tqdm(results, unit=" articles", leave=False, disable=quiet or None), 1
        ):
            write(
                {
                    name: getattr(result.summary, name)
                    for name in ("id", "summary", "tokens", "mean_log_prob")
                }
            )
            if not options.output:
                _show(result, with_article=source == SYNTHETIC)
            ids = result.source_ids
            unknown += int(((ids >= model.codec.size) | (ids == model.codec.unk_id)).sum())
            tokens += len(ids)
            if result.summary.truncated:
                truncated.add(result.document)
            if not len(result.article_words):
                empty.add(result.document)
            elif options.report and len(entries) < options.report_examples:
                entries.append(explainer.entry(result))
            if result.reference:
                scored.add(count - 1, result)
        if not count:
            raise UserError(f"{source} holds no record")
        scored.finish()
    report_unknown_rate(unknown / max(tokens, 1))
    empty.report("Records with no text")
    truncated.report(
        f"Articles cut to their first {config.search_source_limit} tokens (--max_enc_steps)"
    )
    if options.report:
        _write_report(Path(options.report), entries, stored.folder)


def _show(result: Result, with_article: bool) -> None:
    if with_article:
        print(f"Article: {result.document.article}\nSummary: {result.summary.summary}\n")
    else:
        print(result.summary.summary, flush=True)


def _write_report(path: Path, entries: list[ReportEntry], run_folder: Path) -> None:
    files.write_text(path, render_report(entries))
    _log.info("Wrote %s.", path)
    if entries:
        # The original's viewer shows one example, from a file of this name in the run.
        data = json.dumps(attention_visualizer_data(entries[0]))
        files.write_text(run_folder / "attn_vis_data.json", data)
        _log.info("Wrote %s.", run_folder / "attn_vis_data.json")


class _ScoredOutputs:
    """The original's `decode_*` folder, made when the first reference is met."""

    def __init__(self, stored: Run, step: int, stack: contextlib.ExitStack) -> None:
        self._stack, self._scoreboard, self._overlap = stack, Scoreboard(), held_out.Overlap(stored)
        self._destination = next(path for path in _folder_names(stored, step) if not path.exists())

    def add(self, index: int, result: Result) -> None:
        if not self._scoreboard:
            self._folder = self._stack.enter_context(
                files.atomic_directory(self._destination, durable=False)
            )
        for kind, text in (("decoded", sentence_lines(result)), ("reference", result.reference)):
            (self._folder / kind).mkdir(exist_ok=True)
            (self._folder / kind / f"{index:06d}_{kind}.txt").write_bytes(text.encode())
        self._scoreboard.add(result)
        self._overlap.add(b" ".join(result.article_words))

    def finish(self) -> None:
        if self._scoreboard:
            table = str(self._scoreboard)
            files.write_text(self._folder / "ROUGE_results.txt", f"{table}\n")
            self._stack.close()
            print(table, flush=True)
            self._overlap.report()
            _log.info("Wrote %s.", self._destination)


def _folder_names(stored: Run, step: int) -> Iterator[Path]:
    config = stored.config
    name = (
        f"decode_{config.search_source_limit}maxenc_{config.beam_size}beam_"
        f"{config.min_dec_steps}mindec_{config.max_dec_steps}maxdec_ckpt-{step}"
    )
    yield stored.folder / name
    yield from (stored.folder / f"{name}_{number}" for number in itertools.count(2))
