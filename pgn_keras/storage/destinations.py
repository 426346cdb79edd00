"""Checks a command's outputs before any work: that they can be written, and harm nothing."""

import contextlib
import itertools
import os
import sys
from pathlib import Path
from typing import NamedTuple

from data_pipeline.errors import UserError
from data_pipeline.files import check_writable
from data_pipeline.readers import paths_behind
from data_pipeline.writers import check_record_suffix, is_standard_output
from pgn_keras.settings.command import Command, Options
from pgn_keras.storage import ready_models
from pgn_keras.storage.runs import RUN_CONTENTS, is_run

_Identity = tuple[int, int]  # A device and an inode, which all names of a file share.

_DATA_FLAGS = ("data_path", "eval_data_path", "test_data_path", "summary_path", "eval_summary_path")
_FILE_FLAGS = ("url_lists", "vocab_path", "tf1_checkpoint", "pretrained_embeddings", "bert")


class _Output(NamedTuple):
    flag: str
    path: str
    is_folder: bool = False

    def __str__(self) -> str:
        return f"{self.flag} ({self.path})"

    @property
    def lineage(self) -> list[Path]:
        """Itself and the folders that hold it, with links followed."""
        path = Path(os.path.realpath(self.path))
        return [path, *path.parents]


def visualizer_path(options: Options) -> Path | None:
    """The original's viewer needs this very name. It holds an article, as the report does."""
    report = Path(options.report)
    if not options.report or is_standard_output(options.report) or _is_device(report):
        return None
    return report.with_name("attn_vis_data.json")


def check_destinations(command: Command) -> None:
    options = command.options
    outputs = _outputs(options)
    piped = [output for output in outputs if is_standard_output(output.path)]
    if len(piped) > 1 or any(output.is_folder for output in piped):
        raise UserError(f"{' and '.join(map(str, piped))} cannot go to standard output")
    outputs = [
        o for o in outputs if o.path != "-" and (o.is_folder or not _is_device(Path(o.path)))
    ]
    inputs = _inputs(command) if outputs else {}
    for output in outputs:
        _refuse_harming_inputs(output, inputs, replaces=options.mode == "prepare")
    for inner, outer in itertools.permutations(outputs, 2):
        same_file = (identity := _identity(inner.path)) and identity == _identity(outer.path)
        if same_file or outer.lineage[0] in inner.lineage:
            raise UserError(f"{inner} would be, or lie inside, {outer}; give each its own path")
    for output in outputs:
        if output not in piped:
            _refuse_unwritable(output, options)


def _outputs(options: Options) -> list[_Output]:
    outputs = [
        _Output("--output", options.output, is_folder=options.mode == "prepare"),
        _Output("--report", options.report),
        _Output("the report's attention file", str(visualizer_path(options) or "")),
        _Output("--export_dir", options.export_dir, is_folder=True),
    ]
    if options.mode in ("train", "import", "experiment"):
        outputs.append(_Output("--log_root/--exp_name", str(options.run_folder), is_folder=True))
    if options.output and options.mode != "prepare":
        check_record_suffix(options.output)
    return [output for output in outputs if output.path]


def _inputs(command: Command) -> dict[_Identity, Path]:
    options = command.options
    given = vars(options) | command.data | command.settings
    names = [*command.inputs, *(given[flag] for flag in _DATA_FLAGS if given.get(flag))]
    paths = [path for name in names for path in paths_behind(name)]
    paths += [Path(given[flag]).expanduser() for flag in _FILE_FLAGS if given.get(flag)]
    resumes = options.mode == "train" and is_run(options.run_folder)  # Its source may be gone.
    if options.pretrained and not resumes:
        paths.append(ready_models.locate(options.pretrained))
    elif options.mode in ("eval", "decode", "export"):
        paths += [options.run_folder / name for name in RUN_CONTENTS]
    inputs = {identity: path for path in paths if (identity := _identity(path))}
    if "-" in names:
        with contextlib.suppress(OSError, ValueError):
            status = os.fstat(sys.stdin.fileno())
            inputs[status.st_dev, status.st_ino] = Path("standard input")
    return inputs


def _refuse_harming_inputs(output: _Output, inputs: dict[_Identity, Path], replaces: bool) -> None:
    """If it `replaces` a folder, no input may lie inside it either."""
    for depth, path in enumerate(output.lineage):
        if (identity := _identity(path)) and identity in inputs:
            harm = "lies inside" if depth else "is"
            raise UserError(f"{output} {harm} the input {inputs[identity]}; choose another path")
    for path in inputs.values() if replaces else ():
        if output.lineage[0] in path.resolve().parents:
            raise UserError(f"{output} holds the input {path}; choose another path")


def _refuse_unwritable(output: _Output, options: Options) -> None:
    path = output.lineage[0]
    if output.is_folder:
        if path.exists() and not path.is_dir():
            raise UserError(f"{output} exists and is not a folder")
        check_writable(path.parent if options.mode == "prepare" else path)
        return
    if path.is_dir() or output.path.endswith("/"):
        raise UserError(f"{output.path} is a folder; name a file")
    is_named = output.flag.startswith("--")  # Another file that is in the way is left alone.
    if is_named and path.exists() and path.stat().st_size and not options.overwrite:
        raise UserError(f"{output.path} exists; add --overwrite to replace it")
    check_writable(path.parent)


def _is_device(path: Path) -> bool:
    return path.exists() and not path.is_file() and not path.is_dir()


def _identity(path: str | Path) -> _Identity | None:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino
