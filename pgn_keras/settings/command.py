"""What one invocation asks for, as opposed to what a run stores. No TensorFlow."""

import dataclasses
import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from data_pipeline.errors import UserError
from data_pipeline.files import expanded
from data_pipeline.readers import ReadOptions, is_on_disk
from data_pipeline.readers.formats import Format
from data_pipeline.readers.tables import delimiter_character
from pgn_keras.settings.config import check_fields, setting

MODES = ("prepare", "train", "eval", "decode", "score", "import", "export", "experiment", "serve")
SYNTHETIC = "synthetic"
PAIRS = ("article", "summary")  # What training and evaluation need of their data.

_REQUIRED = {
    "prepare": ("output",),
    "score": ("reference", "decoded"),
    "import": ("tf1_checkpoint", "vocab_path"),
    "export": ("export_dir",),
    "experiment": ("table",),
}
_ONLY_IN = {
    "output": ("prepare", "eval", "decode"),
    "pretrained": ("train", "eval", "decode", "export", "serve"),
    "report": ("decode",),
    "export_dir": ("export",),
    "tf1_checkpoint": ("import",),
    "table": ("experiment",),
    "test_data_path": ("experiment",),
    "max_minutes": ("train",),
    "convert_to_coverage_model": ("train",),
    "restore_best_model": ("train",),
}


@dataclass(frozen=True)
class Options:
    mode: str = setting("train", "What to do.", choices=MODES)
    preset: str = setting("", "A named set of flags. Explicit flags win.")
    log_root: str = setting("runs", "The folder that holds runs.")
    exp_name: str = setting("default", "The run's folder within log_root.")
    pretrained: str = setting(
        "", "A ready model (news) or a run's folder, to use or, in train, to start from."
    )
    vocab_path: str = setting("", "A 'word count' file to use instead of counting the data.")
    output: str = setting(
        "", "prepare: the folder to write. eval, decode: a .jsonl, .json, .csv or .txt file, or -."
    )
    overwrite: bool = setting(False, "Replace an existing output or report.")
    checkpoint: str = setting(
        "",
        "The weights to use. Default: the best, if validation chose one; for eval, the latest.",
        choices=("", "latest", "best"),
    )
    single_pass: bool = setting(
        True, "eval, decode: with --nosingle_pass, follow a running trainer."
    )
    max_minutes: float | None = setting(None, "train: save and stop after this long.", low=0)
    convert_to_coverage_model: bool = setting(False, "train: add coverage to the run, and exit.")
    restore_best_model: bool = setting(
        False, "train: make the best checkpoint the latest, and exit."
    )
    debug: bool = setting(False, "train: run uncompiled, and stop at the first non-finite tensor.")
    report: str = setting("", "decode: write an HTML page of articles and summaries here.")
    report_examples: int = setting(
        20, "decode: how many articles the report shows.", low=1, high=200
    )
    reference: str = setting("", "score: the reference summaries.")
    decoded: str = setting("", "score: the systems' outputs, separated by commas.")
    tf1_checkpoint: str = setting("", "import: a checkpoint of the original code, or its folder.")
    export_dir: str = setting("", "export: where to add a numbered SavedModel.")
    table: str = setting("", "experiment: a built-in table's name, or a TOML file.")
    test_data_path: str = setting("", "experiment: the data to score on, if not eval_data_path.")
    host: str = setting("127.0.0.1", "serve: the address to listen on.")
    port: int = setting(8501, "serve: the port. 0 takes a free one.", low=0, high=65_535)
    max_queue: int = setting(1024, "serve: the most articles that may wait.", low=1)
    jobs: int = setting(1, "experiment: runs at a time, each on its share of the cores.", low=1)

    def __post_init__(self) -> None:
        check_fields(self)
        for name in _REQUIRED.get(self.mode, ()):
            if not getattr(self, name):
                raise UserError(f"--mode={self.mode} needs --{name}")
        for name, modes in _ONLY_IN.items():
            if getattr(self, name) and self.mode not in modes:
                raise UserError(f"--{name} does not apply to --mode={self.mode}")

    @property
    def run_folder(self) -> Path:
        return Path(self.log_root) / self.exp_name


@dataclass(frozen=True)
class DataSettings:
    data_path: str = setting("", "A prepared folder, file, folder, glob, tfds:NAME[:SPLIT], or -.")
    eval_data_path: str = setting("", "train, eval: the data that picks the best checkpoint.")
    summary_path: str = setting("", "The summaries' file or folder, if apart from data_path.")
    eval_summary_path: str = setting("", "Likewise for eval_data_path.")
    format: str = setting(
        "", "The data's format, in place of its suffix's.", choices=("", *map(str, Format))
    )
    encoding: str = setting("", "The data's encoding, such as cp1251, if it is unusual.")
    delimiter: str = setting("", "The character between a table's cells, or tab.")
    max_examples: int | None = setting(None, "Read only this many records of data_path.", low=1)
    article_column: str = setting("", "The column or key of the articles, if it is unusual.")
    summary_column: str = setting("", "Likewise for the summaries. score: one or several.")
    id_column: str = setting("", "Likewise for the identifiers.")
    split: str = setting(
        "", "train, validation or test, where data_path holds several. Default: by mode."
    )
    url_lists: str = setting("", "See's URL lists, which split the official story archives.")
    tokenized: bool = setting(False, "The texts are already tokens between spaces.")

    def __post_init__(self) -> None:
        check_fields(self)
        if self.delimiter:
            delimiter_character(self.delimiter)
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except (LookupError, ValueError) as error:
            raise UserError(f"--encoding={self.encoding} is not a text encoding") from error

    def read_options(self, usual_split: str, needs: tuple[str, ...] = PAIRS) -> ReadOptions:
        """For `data_path`, of which a mode reads its `usual_split` unless --split names another."""
        shared = vars(self).keys() & {field.name for field in dataclasses.fields(ReadOptions)}
        return dataclasses.replace(
            ReadOptions(**{name: getattr(self, name) for name in shared}),
            split=self.split or usual_split,
            needs=needs,
            insists_on_split=bool(self.split) or usual_split == "train",
        )

    def for_validation(self) -> Self:
        """The settings under which `eval_data_path` is the data."""
        same = self.summary_path if self.eval_data_path == self.data_path else ""
        return dataclasses.replace(
            self,
            data_path=self.eval_data_path,
            summary_path=self.eval_summary_path or same,
            split="",
            max_examples=None,
        )

    def anchored(self) -> Self:
        """The same data, named so that it is found from any working directory."""
        paths: dict[str, Any] = {
            name: os.path.abspath(expanded(path))  # noqa: PTH100 - links keep their names.
            for name, path in vars(self).items()
            if name.endswith(("_path", "url_lists")) and is_on_disk(path)
        }
        return dataclasses.replace(self, **paths)


@dataclass(frozen=True)
class Row:
    """A line of an experiment's table, which is run once for each seed."""

    name: str
    settings: dict[str, Any]  # Fields of Config.
    seeds: tuple[int, ...]
    baseline: str  # The name of the row to test it against, if any.


@dataclass(frozen=True)
class Command:
    """`data` and `settings` hold only what was given, since a run may supply the rest."""

    options: Options
    data: dict[str, Any] = dataclasses.field(default_factory=dict)  # Fields of DataSettings.
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)  # Fields of Config.
    rows: tuple[Row, ...] = ()
    inputs: tuple[str, ...] = ()  # What to summarize, where that is given without --data_path.
    inherited: frozenset[str] = frozenset()  # Those of `settings` that come from a preset.

    @property
    def explicit(self) -> dict[str, Any]:
        return {name: value for name, value in self.settings.items() if name not in self.inherited}
