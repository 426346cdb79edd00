"""The data that --mode=eval and --mode=decode read."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.examples import open_documents
from data_pipeline.readers import ReadOptions
from pgn_keras.settings.command import SYNTHETIC, Command, DataSettings
from pgn_keras.storage.runs import Run

_HOW_TO_READ = ("summary_path", "format", "encoding", "delimiter", "url_lists", "tokenized")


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
