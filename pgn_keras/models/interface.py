"""What the trainer, the search and the reconstructors may ask of a model."""

import abc
from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from data_pipeline.batching import Batch, Batcher
from data_pipeline.codec import Codec
from data_pipeline.idf import IdfTables
from data_pipeline.vocabulary import Vocabulary
from pgn_keras.config import Config
from pgn_keras.layers.linear import Block, Embedding
from pgn_keras.losses import Loss
from pgn_keras.models.selector import Selector


class Trace(NamedTuple):
    """What teacher forcing leaves for a reconstructor."""

    source_ids: tf.Tensor  # [B, I]
    source_lengths: tf.Tensor  # [B]
    source_embeddings: tf.Tensor  # [B, I, E]
    summary_lengths: tf.Tensor  # [B]
    summary_embeddings: tf.Tensor  # [B, T, E]: You et al. Eq. 10
    decoder_states: tf.Tensor  # [B, T, H]
    predicted_ids: tf.Tensor  # [B, T]: the argmax of the output distribution


class TraceWidths(NamedTuple):
    embedding: int
    state: int


class Alignment(NamedTuple):
    """Where a model looked. The last two are None in a model that cannot copy."""

    attention: tf.Tensor  # [B, N, I]
    copy_attention: tf.Tensor | None = None  # [B, N, I]
    p_gen: tf.Tensor | None = None  # [B, N]


class Output(NamedTuple):
    losses: dict[str, Loss]  # Already weighted: the objective is the sum of their totals.
    trace: Trace
    alignment: Alignment


class Candidates(NamedTuple):
    """The best next words of each of K hypotheses, best first."""

    log_probs: tf.Tensor  # [B, K, C]
    ids: tf.Tensor  # [B, K, C]
    alignment: Alignment


class ParameterGroup(NamedTuple):
    """Weights that share an optimizer."""

    variables: list[keras.Variable]
    learning_rate: float
    warmup_steps: int


class SummarizationModel(Block, abc.ABC):
    """An architecture. `assets` are the text files that its `fetch_assets` gave the run."""

    codec: Codec
    embedding: Embedding
    trace_widths: TraceWidths

    def __init__(
        self,
        config: Config,
        vocabulary: Vocabulary,
        assets: Mapping[str, str],
        idf: IdfTables | None,
    ) -> None:
        super().__init__(config.model)
        self.config = config
        self.selector = Selector(config, idf) if config.salience else None

    @property
    def batcher(self) -> Batcher:
        """Makes the batches that `call` takes."""
        config = self.config
        return Batcher(self.codec, config.max_enc_steps, config.target_limit, config.salience)

    @classmethod
    def fetch_assets(cls, config: Config) -> dict[str, str]:
        """Whatever a new run must keep, besides weights, to be rebuilt with no download."""
        return {}

    @abc.abstractmethod
    def load_pretrained(self) -> None:
        """Sets the weights that a new run takes from elsewhere."""

    def parameter_groups(self) -> dict[str, ParameterGroup]:
        config = self.config
        return {
            "main": ParameterGroup(
                self.trainable_variables, config.learning_rate, config.warmup_steps
            )
        }

    @abc.abstractmethod
    def call(self, batch: Batch, training: bool = False) -> Output:
        """Teacher forcing. The losses have a gradient only with `training`."""

    @abc.abstractmethod
    def start(
        self, ids: tf.Tensor, lengths: tf.Tensor, beam_size: int, max_steps: int
    ) -> tuple[Any, Any]:
        """Encodes a source [B, I], and returns `(memory, state)` for `step`.

        A model with a `selector` takes an excerpt for its source, with `hints=` as a keyword.

        Memory is the model's own business. State is a nest of tensors. The search reorders those
        under `state.per_hypothesis`, all [B, K, ...], and leaves `state.shared` as it is.
        """

    @abc.abstractmethod
    def step(
        self, memory: Any, state: Any, tokens: tf.Tensor, time: tf.Tensor, count: int
    ) -> tuple[Candidates, Any]:
        """Reads the previous tokens [B, K], and returns `count` candidates and the next state."""

    def decoder_inputs(self, target_ids: tf.Tensor) -> tf.Tensor:
        """[B, T] -> the same, moved one step later behind the start token."""
        return tf.pad(target_ids[:, :-1], [[0, 0], [1, 0]], constant_values=self.codec.start_id)


class SearchState(NamedTuple):
    per_hypothesis: Any
    shared: Any = ()


def for_each_hypothesis(nest: Any, beam_size: int) -> Any:
    """[B, 1, ...] -> [B, K, ...] throughout a nest."""
    return tf.nest.map_structure(
        lambda x: tf.tile(x, [1, beam_size] + [1] * (x.shape.rank - 2)), nest
    )
