"""What --mode=eval and --mode=decode share: their data, their checkpoints and their output."""

import contextlib
import dataclasses
import itertools
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.corpus import article_hash
from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.examples import open_documents
from data_pipeline.files import atomic_file
from pgn_keras.checkpoints import Checkpoint
from pgn_keras.command import SYNTHETIC, Command, DataSettings, Options
from pgn_keras.run_directory import Run, is_being_trained, is_run
from pgn_keras.storage import ready_models
from pgn_keras.training.inputs import report_overlap

_POLL_SECONDS = 1


def open_run(command: Command) -> Run:
    options = command.options
    folder = ready_models.locate(options.pretrained) if options.pretrained else options.run_folder
    while not options.single_pass and not is_run(folder) and is_being_trained(folder):
        time.sleep(_POLL_SECONDS)
    return Run.open(folder, command.settings, options.vocab_path)


def data_paths(command: Command, run: Run) -> tuple[str, ...]:
    path = command.data.get("data_path") or (SYNTHETIC if run.data.data_path == SYNTHETIC else "")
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


def documents(command: Command, run: Run, split: str) -> Iterator[Document]:
    data = DataSettings(**command.data)
    paths, options = data_paths(command, run), data.read_options(data.split or split)
    # All are opened first, so that a missing one is refused before any work.
    streams = [open_documents(path, options) for path in paths]
    if len(paths) > 1:
        streams = list(map(_named_by_path, streams, paths))
    return itertools.islice(itertools.chain(*streams), data.max_examples)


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
            yield run.load_checkpoint(options.checkpoint, prefix)
        elif follow:
            time.sleep(_POLL_SECONDS)
        if not follow:
            return


def refuse_overwriting(options: Options, *paths: str | Path) -> None:
    for path in map(Path, filter(None, paths)):
        if path.is_dir():
            raise UserError(f"{path} is a folder; name a file")
        if path.is_file() and path.stat().st_size and not options.overwrite:
            raise UserError(f"{path} exists; add --overwrite to replace it")


@contextlib.contextmanager
def json_lines(path: str) -> Iterator[Callable[[dict[str, Any]], object]]:
    """A function that writes a record to `path`, or nowhere if that is empty."""
    if not path:
        yield lambda _: None
        return
    with atomic_file(Path(path)) as file:
        yield lambda record: file.write(
            f"{json.dumps(record, ensure_ascii=False)}\n".encode(errors="replace")
        )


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
