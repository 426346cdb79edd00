"""What --mode=eval and --mode=decode share: their data and their checkpoints."""

import dataclasses
import itertools
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from data_pipeline.corpus import article_hash
from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.examples import open_documents
from data_pipeline.readers import ReadOptions
from pgn_keras.checkpoints import Checkpoint
from pgn_keras.command import SYNTHETIC, Command, DataSettings, Options
from pgn_keras.run_directory import Run, is_being_trained, is_run
from pgn_keras.storage import ready_models
from pgn_keras.training.inputs import report_overlap

_POLL_SECONDS = 1
_HOW_TO_READ = ("summary_path", "format", "encoding", "delimiter", "url_lists", "tokenized")


def open_run(command: Command) -> Run:
    options = command.options
    folder = ready_models.locate(options.pretrained) if options.pretrained else options.run_folder
    while not options.single_pass and not is_run(folder) and is_being_trained(folder):
        time.sleep(_POLL_SECONDS)
    return Run.open(folder, command.settings, options.vocab_path)


def data_settings(command: Command, run: Run) -> DataSettings:
    """The given settings. The run's own data is read as the run read it."""
    given, stored = DataSettings(**command.data), run.data
    if command.options.mode == "eval" and given.eval_data_path:
        if given.data_path:
            raise UserError("--mode=eval takes --data_path or --eval_data_path, not both")
        given = given.for_validation()
    elif not given.data_path and not command.inputs:
        usual = stored.eval_data_path if command.options.mode == "eval" else ""
        usual = usual or run.held_out_path
        usual = usual or (SYNTHETIC if stored.data_path == SYNTHETIC else "")
        given = dataclasses.replace(given, data_path=usual)
    path = given.anchored().data_path
    own = stored.for_validation() if path == stored.eval_data_path else stored
    if not path or path != own.data_path:
        return given
    inherited = {name: getattr(own, name) for name in _HOW_TO_READ if name not in command.data}
    return dataclasses.replace(given, **inherited)


def read_options(command: Command, run: Run) -> ReadOptions:
    """Other data is likely to have the run's columns, but need not."""
    data, is_eval = data_settings(command, run), command.options.mode == "eval"
    options = (
        data.read_options("validation") if is_eval else data.read_options("test", ("article",))
    )
    columns = {role: getattr(run.data, f"{role}_column") for role in ("article", "summary", "id")}
    named = {getattr(data, f"{role}_column") for role in columns} | {""}
    likely = tuple((role, name) for role, name in columns.items() if name not in named)
    return dataclasses.replace(options, likely_columns=likely)


def data_paths(command: Command, run: Run) -> tuple[str, ...]:
    path = data_settings(command, run).data_path
    if not (path or command.inputs):
        raise UserError(f"--mode={command.options.mode} needs --data_path")
    paths = command.inputs or (path,)
    if paths.count("-") > 1:
        raise UserError("standard input can be read only once, so name - only once")
    if "-" in paths and not command.options.single_pass:
        raise UserError(
            "--nosingle_pass reads its data many times, so it cannot use standard input"
        )
    return paths


def documents(command: Command, run: Run) -> Iterator[Document]:
    paths, options = data_paths(command, run), read_options(command, run)
    # All are opened first, so that a missing one is refused before any work.
    streams = [open_documents(path, options) for path in paths]
    if len(paths) > 1:
        streams = list(map(_named_by_path, streams, paths))
    return itertools.islice(itertools.chain(*streams), command.data.get("max_examples"))


def _named_by_path(documents: Iterator[Document], path: str) -> Iterator[Document]:
    """Files of one name in different folders would otherwise give the same identifiers."""
    name = Path(path).name
    for document in documents:
        if name and document.id.partition(":")[0] == name:
            document = dataclasses.replace(document, id=path + document.id.removeprefix(name))
        yield document


def checkpoints(run: Run, options: Options, prefix: str = "") -> Iterator[Checkpoint]:
    """The chosen checkpoint and, with --nosingle_pass, each later one until its trainer ends."""
    seen = None
    while True:
        follow = not options.single_pass and is_being_trained(run.folder)
        if (newest := run.checkpoint_paths()[:1]) != seen:
            seen = newest
            wants_latest = options.mode == "eval" or not options.single_pass
            yield run.load_checkpoint(
                options.checkpoint or ("latest" if wants_latest else ""), prefix
            )
        elif follow:
            time.sleep(_POLL_SECONDS)
        if not follow:
            return


class Overlap:
    """Counts the evaluated articles that the run was trained on."""

    def __init__(self, run: Run) -> None:
        self._trained = np.sort(run.corpus.article_hashes) if run.corpus else np.zeros(0, "<u8")
        self._shared = self._total = 0

    def add(self, tokens: bytes) -> None:
        key = np.frombuffer(article_hash(tokens), "<u8")
        place = self._trained.searchsorted(key[0])
        self._shared += key[0] in self._trained[place : place + 1]
        self._total += 1

    def report(self) -> None:
        report_overlap(self._shared, self._total)
