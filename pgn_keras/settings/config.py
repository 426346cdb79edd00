"""Every setting of a run, with its default, its help text and its limits. No TensorFlow."""

import dataclasses
import math
import typing
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

from data_pipeline.errors import UserError
from pgn_keras.settings.overrides import concessions

ADAM_LR = 1e-4
ADAGRAD_LR = 0.15
LARGEST_ADAM_LR = 0.05
STYLES = ("extractive", "abstractive")
_RETIRED = ("recon_centered",)  # Runs of format 1 may hold these. None shapes weights or summaries.


def setting(
    default: Any,
    help: str,
    *,
    low: float | None = None,
    high: float | None = None,
    choices: tuple[str, ...] = (),
    fixed: bool = False,
) -> Any:
    """A dataclass field that is also a flag. A `fixed` one shapes the stored weights."""
    metadata = {"help": help, "low": low, "high": high, "choices": choices, "fixed": fixed}
    return dataclasses.field(default=default, metadata=metadata)


def value_type(field: dataclasses.Field[Any]) -> Any:
    """The type of a field's value when it is not None."""
    return (typing.get_args(field.type) or (field.type,))[0]


@dataclass(frozen=True)
class Config:
    """What a run stores. Unless a comment says otherwise, defaults are those of You et al."""

    # Architecture.
    model: str = setting(
        "pgn", "The architecture.", choices=("pgn", "leafnats", "presumm"), fixed=True
    )
    hidden_dim: int = setting(256, "Width of the LSTM states.", low=1, high=8192, fixed=True)
    emb_dim: int = setting(128, "Width of the word embeddings.", low=1, high=8192, fixed=True)
    vocab_size: int = setting(
        50_000, "Words kept, the four reserved ones included. 0 keeps all.", low=0, fixed=True
    )
    pointer_gen: bool = setting(True, "Copy words from the article.", fixed=True)
    coverage: bool = setting(False, "Use the coverage mechanism and its loss.")
    decoder_attention: bool = setting(False, "Attend over earlier decoder states.", fixed=True)
    multi_hop: bool = setting(False, "Copy from a second attention over the source.", fixed=True)
    tie_embeddings: bool = setting(False, "Score words with the embedding matrix.", fixed=True)
    salience: bool = setting(
        False, "Learn which words a summary will hold, and summarize by that.", fixed=True
    )
    bert: str = setting(
        "hf://google-bert/bert-base-uncased",
        "PreSumm's encoder: a KerasHub preset, an hf:// name or a folder.",
        fixed=True,
    )
    transformer_layers: int = setting(6, "PreSumm's decoder layers.", low=1, high=96, fixed=True)
    transformer_heads: int = setting(8, "Their attention heads.", low=1, high=256, fixed=True)
    transformer_ff_dim: int = setting(
        2048, "Their feed-forward width.", low=1, high=65_536, fixed=True
    )

    # Initial weights.
    rand_unif_init_mag: float = setting(0.02, "Range of the initial LSTM kernels.", low=0)
    trunc_norm_init_std: float = setting(
        1e-4, "Deviation of the initial embedding, state reduction and last projection.", low=0
    )
    pretrained_embeddings: str = setting("", "A GloVe or word2vec text file to start from.")
    seed: int = setting(111, "Seeds the weights, data order and dropout.", low=0, high=2**31 - 1)

    # Lengths.
    max_enc_steps: int = setting(400, "Articles are cut to this many tokens.", low=1, high=20_000)
    max_dec_steps: int = setting(100, "Summaries are cut to this many tokens.", low=1, high=2_000)
    decode_enc_steps: int | None = setting(
        None, "A lower limit than max_enc_steps for summarizing alone.", low=1
    )
    max_target_steps: int | None = setting(
        None, "A lower limit than max_dec_steps for reference summaries alone.", low=1
    )

    # Objective.
    cov_loss_wt: float = setting(1.0, "Weight of the coverage loss.", low=0)
    coverage_from_step: int | None = setting(None, "Turn coverage on at this step.", low=0)
    recon: str = setting(
        "none", "The reconstructor.", choices=("none", "sequence", "embedding", "idf", "words")
    )
    recon_wt: float | None = setting(None, "Its weight: 2.0, or 0.1 for sequence.", low=0)
    dropout: float = setting(0.0, "Dropout rate.", low=0, high=0.99)
    label_smoothing: float = setting(
        0.0, "Label smoothing, for models that cannot copy.", low=0, high=0.99
    )

    # Optimization.
    optimizer: str = setting("adam", "The optimizer.", choices=("adam", "adagrad"))
    lr: float | None = setting(None, "Peak learning rate: 1e-4, or 0.15 for adagrad.", low=0)
    warmup_steps: int = setting(0, "Steps over which the rate rises to its peak.", low=0)
    lr_decay: str = setting(
        "none",
        "How the rate falls after the warm-up; linear reaches 0 at max_steps.",
        choices=("none", "inverse_sqrt", "linear"),
    )
    # Liu and Lapata's 0.002 x min(step^-0.5, step x 20000^-1.5), written by its peak.
    bert_lr: float = setting(0.002 / math.sqrt(20_000), "Peak learning rate of BERT.", low=0)
    bert_warmup_steps: int = setting(20_000, "Warm-up steps of BERT.", low=0)
    adagrad_init_acc: float = setting(0.1, "Adagrad's initial accumulator.", low=1e-12)
    max_grad_norm: float = setting(2.0, "Clip the gradient to this norm. 0 does not clip.", low=0)
    batch_size: int = setting(8, "Examples per update, over all devices.", low=1, high=65_536)
    accumulation_steps: int = setting(1, "Compute each batch in this many parts.", low=1)
    precision: str = setting(
        "float32", "Type of the matrix products.", choices=("float32", "mixed_bfloat16")
    )

    # The training loop.
    fit_to_data: bool = setting(
        False, "Choose the lengths, steps and search that were not given from the data."
    )
    max_steps: int = setting(500_000, "Stop when the run has made this many steps.", low=0)
    log_every: int = setting(20, "Steps between TensorBoard points.", low=1)
    checkpoint_every: int = setting(500, "Steps between checkpoints.", low=1)
    keep_checkpoints: int = setting(3, "Checkpoints to keep, besides the best.", low=2)
    eval_every: int = setting(2_000, "Steps between validations.", low=1)
    eval_examples: int = setting(2_000, "Most examples in a validation.", low=1)
    rouge_examples: int = setting(32, "Of those, how many to summarize for ROUGE.", low=0)
    patience: int = setting(0, "Stop after this many validations with no gain. 0 never.", low=0)

    # Summaries.
    style: str | None = setting(
        None,
        "How to summarize. The default is extractive with --salience, and else abstractive.",
        choices=STYLES,
    )
    sentences: int | None = setting(None, "Write this many sentences.", low=1, high=20_000)
    max_words: int | None = setting(None, "Write up to this many words.", low=1, high=20_000)
    whole_sentences: bool = setting(
        False, "End a searched summary on a whole sentence, and return a short text as it is."
    )
    length_scale: float = setting(
        1.0,
        "With salience, multiplies the length that is predicted for a summary.",
        low=0.01,
        high=100,
    )

    # Search.
    copy_strictness: float = setting(
        1.0,
        "With salience, multiplies the costs of leaving the article's wording.",
        low=0,
        high=100,
    )
    beam_size: int = setting(4, "Hypotheses kept by the search.", low=1, high=256)
    n_best: int = setting(1, "Summaries to write: the best, and its alternatives.", low=1, high=256)
    temperature: float = setting(
        0.0,
        "Above 0, draw each word at random under --seed, in place of searching.",
        low=0,
        high=100,
    )
    min_dec_steps: int = setting(35, "Fewest tokens in a summary.", low=0)
    block_ngram: int = setting(0, "Never repeat this many words in a row. 0 is off.", low=0)
    block_unk: bool = setting(False, "Never write [UNK].")
    length_penalty: float = setting(
        0.0, "Rank by log-probability / ((5 + length) / 6)^this. 0 ranks by the mean.", low=0
    )
    coverage_penalty: float = setting(0.0, "Cost per unit of repeated attention.", low=0)
    attend_first: bool = setting(
        True, "Attend once before the first word, as See's search does and her training does not."
    )
    decode_batch_size: int = setting(16, "Articles searched at once.", low=1, high=4096)

    def __post_init__(self) -> None:
        check_fields(self)
        self._check_combinations()

    @classmethod
    def create(cls, settings: Mapping[str, Any]) -> Self:
        """A new run's configuration: `settings` over the defaults of the model that they name."""
        check_settings(settings)
        usual = vars(cls()) | MODEL_DEFAULTS.get(settings.get("model", ""), {})
        return cls(**usual | concessions(usual, settings) | dict(settings))

    @classmethod
    def restore(cls, values: Mapping[str, Any]) -> Self:
        """What a run stored. Settings that it predates have their defaults."""
        current = {name: value for name, value in values.items() if name not in _RETIRED}
        check_settings(current)
        return cls(**current)

    def updated(
        self, settings: Mapping[str, Any], scalable: Collection[str] = (), owner: str = "this run"
    ) -> Self:
        """This stored configuration under new `settings`, which must fit its weights."""
        check_settings(settings)
        for field in dataclasses.fields(self):
            stored = getattr(self, field.name)
            if field.metadata["fixed"] and settings.get(field.name, stored) != stored:
                raise UserError(
                    f"--{field.name}={settings[field.name]} contradicts {owner}, which was made "
                    f"with --{field.name}={stored}; drop the flag, or train a new model"
                )
        return dataclasses.replace(self, **concessions(vars(self), settings, scalable), **settings)

    @property
    def search_source_limit(self) -> int:
        return min(self.max_enc_steps, self.decode_enc_steps or self.max_enc_steps)

    @property
    def styles(self) -> tuple[str, ...]:
        """Those that the model can write in."""
        return STYLES if self.salience else STYLES[1:]

    @property
    def summary_style(self) -> str:
        return self.style or ("extractive" if self.salience else "abstractive")

    @property
    def keeps_sentences_whole(self) -> bool:
        """A length in sentences or words can be met in no other way."""
        return self.whole_sentences or bool(self.sentences or self.max_words)

    @property
    def target_limit(self) -> int:
        return min(self.max_dec_steps, self.max_target_steps or self.max_dec_steps)

    @property
    def learning_rate(self) -> float:
        if self.lr is not None:
            return self.lr
        return ADAGRAD_LR if self.optimizer == "adagrad" else ADAM_LR

    @property
    def reconstruction_weight(self) -> float:
        if self.recon_wt is not None:
            return self.recon_wt
        return 0.1 if self.recon == "sequence" else 2.0

    @property
    def reconstructs_by_idf(self) -> bool:
        return self.recon in ("idf", "words")

    def _check_combinations(self) -> None:
        for name in UNSUPPORTED[self.model]:
            if getattr(self, name) not in (None, "") and getattr(self, name) is not False:
                raise UserError(f"--{name} does not apply to --model={self.model}")
        if self.multi_hop and not self.pointer_gen:
            raise UserError(
                "--multi_hop changes how words are copied, so --nopointer_gen rules it out"
            )
        if self.style == "extractive" and not self.salience:
            raise UserError("--style=extractive needs a run that was trained with --salience")
        if self.recon == "words" and not self.pointer_gen:
            raise UserError("--recon=words rewards copying, so it needs --pointer_gen")
        if self.label_smoothing and self.pointer_gen:
            raise UserError("--label_smoothing needs --nopointer_gen")
        if self.optimizer == "adam" and self.learning_rate >= LARGEST_ADAM_LR:
            raise UserError(
                f"--lr={self.lr} is far too large for Adam; add --optimizer=adagrad or lower it"
            )
        if 0 < self.vocab_size <= 4:
            raise UserError(f"--vocab_size={self.vocab_size} leaves room for no word")


FIXED = frozenset(field.name for field in dataclasses.fields(Config) if field.metadata["fixed"])

MODEL_DEFAULTS: dict[str, dict[str, Any]] = {
    "leafnats": {"beam_size": 5},
    "presumm": {
        "pointer_gen": False,
        "max_enc_steps": 512,
        "max_dec_steps": 200,
        "max_target_steps": 140,
        "min_dec_steps": 50,
        "dropout": 0.2,
        "label_smoothing": 0.1,
        "lr": 0.2 / math.sqrt(10_000),
        "warmup_steps": 10_000,
        "lr_decay": "inverse_sqrt",
        "max_steps": 200_000,
        "beam_size": 5,
        "length_penalty": 0.95,
        "block_ngram": 3,
    },
}

_PGN_ONLY = (
    "coverage",
    "coverage_from_step",
    "decoder_attention",
    "multi_hop",
    "tie_embeddings",
    "salience",
)
UNSUPPORTED = {
    "pgn": (),
    "leafnats": _PGN_ONLY,
    "presumm": (*_PGN_ONLY, "pointer_gen", "pretrained_embeddings"),
}


def check_fields(settings: Any) -> None:
    """Checks the type, range and choices of every `setting` of a dataclass."""
    for field in dataclasses.fields(settings):
        _check_value(field, getattr(settings, field.name))


def check_settings(settings: Mapping[str, Any]) -> None:
    fields = {field.name: field for field in dataclasses.fields(Config)}
    for name, value in settings.items():
        if name not in fields:
            raise UserError(f"there is no setting named {name!r}")
        _check_value(fields[name], value)


def _check_value(field: dataclasses.Field[Any], value: Any) -> None:
    kind, limits, flag = value_type(field), field.metadata, f"--{field.name}={value!r}"
    if value is None and field.default is None:
        return
    if type(value) not in ((int, float) if kind is float else (kind,)):
        raise UserError(f"{flag} is not of type {kind.__name__}")
    if limits["choices"] and value not in limits["choices"]:
        raise UserError(f"{flag} is not one of {', '.join(filter(None, limits['choices']))}")
    if limits["low"] is not None:
        low, high = limits["low"], limits["high"] or 2**31 - 1
        if not low <= value <= high:
            raise UserError(f"{flag} must lie between {low} and {high}")
