"""`train`, `prepare` and `rouge`: what the modes of those names do, from Python."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_pipeline.errors import UserError
from pgn_keras.api.commands import make_command
from pgn_keras.api.records import as_file, is_path
from pgn_keras.decoding.summary import Summary
from pgn_keras.inference.summarizer import Summarizer
from pgn_keras.process import runtime
from pgn_keras.process.exits import logging_to_standard_error
from pgn_keras.settings.command import Command
from pgn_keras.storage.destinations import check_destinations

if TYPE_CHECKING:
    from data_pipeline.corpus import Corpus
    from pgn_keras.evaluation.rouge import Rouge
    from pgn_keras.layers.loss_term import LossTerm


def train(
    data_path: Any = None,
    eval_data_path: Any = None,
    *,
    loss_terms: Sequence["LossTerm"] = (),
    verbose: bool = True,
    **flags: Any,
) -> Summarizer:
    """Makes or resumes a run, as `--mode=train` does, and returns its summarizer.

    Args:
        data_path: A path, a pandas DataFrame, a Hugging Face dataset, or an iterable of
            `(article, summary)` pairs or of dicts. Data in memory is copied into the run.
        eval_data_path: Likewise, for validation.
        loss_terms: `LossTerm`s of your own, to add to the objective.
        verbose: Shows the log and the verdict. Otherwise the log goes to `logging`.
        flags: Any other flags by name, such as `exp_name="mine"` or `pretrained="news"`.

    Raises:
        UserError: Wherever the command would end with an error.
    """
    data = {"data_path": data_path, "eval_data_path": eval_data_path}
    with contextlib.ExitStack() as stack:
        if verbose:
            stack.enter_context(logging_to_standard_error())
        placed = {name: value for name, value in flags.items() if name in ("log_root", "exp_name")}
        folder = _command("eval", placed, {}, Path(), stack).options.run_folder  # Checks the names.
        command = _command("train", flags, data, folder, stack)
        check_destinations(command)
        with runtime.tensorflow():
            from pgn_keras.training.running import train_run

            verdict = train_run(command, loss_terms)
    if verbose and verdict:
        print(verdict, flush=True)
    return Summarizer.load(folder)


def prepare(data_path: Any, output: str | os.PathLike[str], **flags: Any) -> "Corpus":
    """Writes a prepared corpus to the folder `output`, as `--mode=prepare` does, and opens it.

    `data_path` is as for `train`. The result is what a model's `for_corpus` and `batches` take.
    """
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        data = {"data_path": data_path}
        command = _command("prepare", flags | {"output": output}, data, Path(scratch), stack)
        check_destinations(command)
        with runtime.tensorflow():
            from pgn_keras.api.preparation import prepare_folder

            return prepare_folder(command)


def rouge(references: Iterable[str | Sequence[str]], summaries: Iterable[str | Summary]) -> "Rouge":
    """The mean ROUGE-1, ROUGE-2 and ROUGE-L, as `--mode=score` gives them: F1 times 100.

    An article may have a list of references. One that has none is left out.

    >>> rouge(["The ferry sails."], ["The ferry sank."]).rouge2
    50.0
    """
    from pgn_keras.evaluation.comparison import mean_rouge

    return mean_rouge(references, summaries)


def _command(
    mode: str,
    flags: dict[str, Any],
    data: dict[str, Any],
    folder: Path,
    stack: contextlib.ExitStack,
) -> Command:
    """Data in memory becomes a file in `folder`."""
    if "mode" in flags:
        raise UserError("the function gives the mode, so drop `mode`")
    given = {name: value for name, value in (flags | data).items() if value is not None}
    for name, value in given.items():
        if is_path(value):
            given[name] = os.fspath(value)
        elif name in data:
            given[name] = stack.enter_context(as_file(value, folder))
        elif hasattr(value, "item"):  # A NumPy number, as a sweep makes them.
            given[name] = value.item()
    return make_command(given | {"mode": mode})
