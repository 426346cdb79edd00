"""What every architecture is: a Keras model that the trainer and the search can drive."""

import abc
import contextlib
import dataclasses
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from data_pipeline.batching import Batch, Batcher
from data_pipeline.codec import Codec
from data_pipeline.corpus import Corpus
from data_pipeline.errors import UserError
from data_pipeline.idf import IdfTables
from data_pipeline.vocabulary import Vocabulary
from pgn_keras.layers.base import known
from pgn_keras.layers.loss_term import Loss, LossTerm, Trace
from pgn_keras.losses.configured import configured_terms
from pgn_keras.models.objective import ObjectiveModel, Output, make_optimizer
from pgn_keras.models.search_step import Candidates
from pgn_keras.models.selector import Selector
from pgn_keras.settings.config import Config

_KERAS_OPTIONS = ("name", "trainable")


class ParameterGroup(NamedTuple):
    """Weights that share an optimizer."""

    variables: list[keras.Variable]
    learning_rate: float
    warmup_steps: int


@dataclasses.dataclass(frozen=True)
class Lexicon:
    """What a model knows of words, besides its weights."""

    vocabulary: Vocabulary
    idf: IdfTables | None
    assets: Mapping[str, str]  # The text files that `fetch_assets` gave.


class SummarizationModel(ObjectiveModel, abc.ABC):
    """An architecture. It is built when it is made, from the initial weights of its `seed`.

    Args:
        vocabulary: Its words.
        idf: The corpus's IDF tables, which salience and two of the reconstructors need.
        loss_terms: `LossTerm`s of your own, to add to the objective.
        assets: What `fetch_assets` gave. By default they are fetched.
        config: All of the settings at once, as a run stores them.
        settings: Otherwise, flags by name, such as `hidden_dim=64` or `coverage=True`.
    """

    architecture: ClassVar[str]  # Its value of --model.
    codec: Codec
    embedding: keras.layers.Embedding

    def __init__(
        self,
        vocabulary: Vocabulary,
        idf: IdfTables | None = None,
        loss_terms: Sequence[LossTerm] = (),
        assets: Mapping[str, str] | None = None,
        config: Config | None = None,
        **settings: Any,
    ) -> None:
        options = {name: settings.pop(name) for name in _KERAS_OPTIONS if name in settings}
        config = config.updated(settings) if config else self.new_config(settings)
        super().__init__(**{"name": self.architecture} | options, dtype=config.precision)
        if idf is None and (config.salience or config.reconstructs_by_idf):
            raise UserError(
                "--salience, --recon=idf and --recon=words need the IDF tables of training data"
            )
        if not all(isinstance(term, LossTerm) for term in loss_terms):
            raise TypeError("each of `loss_terms` must be an instance of a `LossTerm`")
        self.config, self.loss_terms = config, list(loss_terms)
        self.lexicon = Lexicon(
            vocabulary, idf, self.fetch_assets(config) if assets is None else assets
        )
        with _seeded(config.seed):
            self.build()
        if not options.get("trainable", True):
            self.trainable = False  # This passes it on to the layers just made.

    @classmethod
    def new_config(cls, settings: Mapping[str, Any]) -> Config:
        own = {"model": cls.architecture, **settings}
        policy = keras.dtype_policies.get(own.pop("dtype", None))
        if own["model"] != cls.architecture:
            raise UserError(f"{cls.__name__} is not --model={own['model']}")
        return Config.create({"precision": policy.name} | own)

    @classmethod
    def for_corpus(
        cls, corpus: Corpus, loss_terms: Sequence[LossTerm] = (), **settings: Any
    ) -> Self:
        """A new model, with the vocabulary and the IDF tables of what `pgn_keras.prepare` gave."""
        settings.setdefault("vocab_size", corpus.vocab_size)
        vocabulary = corpus.vocabulary(settings["vocab_size"])
        model = cls(vocabulary, corpus.idf(vocabulary), loss_terms, **settings)
        model.load_pretrained()
        return model

    @classmethod
    def fetch_assets(cls, config: Config) -> dict[str, str]:
        """Whatever a new run must keep, besides weights, to be rebuilt with no download."""
        return {}

    def build(self, _: Any = None) -> None:
        config, idf = self.config, self.lexicon.idf
        self.selector = Selector(config, idf) if config.salience and idf else None
        self.make_layers()
        self.own_terms = configured_terms(config, self.codec)
        self._word_weights = None
        if idf is not None and (config.reconstructs_by_idf or self.loss_terms):
            self._word_weights = (
                self.codec.word_weights(idf.source),
                self.codec.word_weights(idf.target),
            )
        names = ["salience_loss", "edge_loss"] * config.salience
        names += [term.loss_name for term in self.terms] + ["p_gen"] * config.pointer_gen
        if len({*names, "loss", "likelihood_loss", "total_loss"}) < len(names) + 3:
            raise ValueError(f"each loss term needs a name of its own, but they are {names}")
        self.track_measures(names)
        if config.recon == "sequence" or self.loss_terms:  # No other term has weights.
            self._build_terms()

    @abc.abstractmethod
    def make_layers(self) -> None:
        """Sets `codec` and `embedding`, and makes and builds the other layers."""

    @abc.abstractmethod
    def load_pretrained(self) -> None:
        """Sets the weights that a new run takes from elsewhere."""

    @abc.abstractmethod
    def teacher_force(self, batch: Batch, training: bool) -> Output:
        """The architecture's own losses, and the trace for the loss terms."""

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

    def call(self, batch: Batch, training: bool = False) -> Output:
        losses, trace = self.teacher_force(batch, training)
        trace = self._with_idf(trace)
        terms = {term.loss_name: self._measure(term, trace, training) for term in self.terms}
        return Output(losses | terms, trace)

    @property
    def terms(self) -> list[LossTerm]:
        return [*self.own_terms, *self.loss_terms]

    @property
    def batcher(self) -> Batcher:
        """Makes the batches that `call` takes."""
        config = self.config
        return Batcher(self.codec, config.max_enc_steps, config.target_limit, config.salience)

    def batches(self, corpus: Corpus) -> tf.data.Dataset:
        """One epoch, for `fit` and `evaluate`. Each pass over it has another order."""
        return self.batcher.epoch(corpus, self.config.batch_size, self.config.seed)

    def parameter_groups(self) -> dict[str, ParameterGroup]:
        config = self.config
        group = ParameterGroup(self.trainable_variables, config.learning_rate, config.warmup_steps)
        return {"main": group}

    def usual_optimizer(self) -> keras.optimizers.Optimizer:
        rate = min(group.learning_rate for group in self.parameter_groups().values())
        limit = self.config.max_grad_norm or None
        return make_optimizer(self.config, learning_rate=rate, global_clipnorm=limit)

    @property
    def stored_weights(self) -> list[keras.Variable]:
        """Those that a run's checkpoints hold."""
        return self.weights

    def weight_name(self, weight: keras.Variable) -> str:
        """Its key in a run's checkpoints: its layer's name and its own."""
        for term in self.loss_terms:  # Keras numbers unnamed layers anew in each process.
            for index, own in enumerate(term.weights):
                if own is weight:
                    return f"term.{term.name}/{index}"
        layer, name = weight.path.split("/")[-2:]
        return f"{layer}/{'matrix' if name == 'embeddings' else name}"

    def part(self, name: str) -> dict[str, Any]:
        return {"name": name, "dtype": self.dtype_policy}

    def embed(self, ids: tf.Tensor) -> tf.Tensor:
        return self.embedding(known(ids, self.codec.size, self.codec.unk_id))

    def decoder_inputs(self, target_ids: tf.Tensor) -> tf.Tensor:
        """[B, T] -> the same, moved one step later behind the start token."""
        return tf.pad(target_ids[:, :-1], [[0, 0], [1, 0]], constant_values=self.codec.start_id)

    def get_config(self) -> dict[str, Any]:
        vocabulary, idf, assets = self.lexicon.vocabulary, self.lexicon.idf, self.lexicon.assets
        return {
            "name": self.name,
            "trainable": self.trainable,
            "settings": dataclasses.asdict(self.config),
            "words": list(vocabulary.counts),
            "counts": list(vocabulary.counts.values()),
            "idf": idf and [np.asarray(table).tolist() for table in idf],
            "assets": [[name, text] for name, text in assets.items()],
            "loss_terms": [keras.saving.serialize_keras_object(term) for term in self.loss_terms],
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        source, target, rate = config["idf"] or (None, None, 0)
        return cls(
            Vocabulary(dict(zip(config["words"], config["counts"], strict=True))),
            source and IdfTables(np.array(source, np.float32), np.array(target, np.float32), rate),
            [
                keras.saving.deserialize_keras_object(t, custom_objects)
                for t in config["loss_terms"]
            ],
            dict(config["assets"]),
            Config.restore(config["settings"]),
            **{name: config[name] for name in _KERAS_OPTIONS},
        )

    def _measure(self, term: LossTerm, trace: Trace, training: bool) -> Loss:
        loss = term.measure(trace, training)
        if not isinstance(loss, Loss):
            is_example = tf.reduce_any(trace.summary_mask, 1)
            if not is_example.shape.is_compatible_with(loss.shape):
                raise ValueError(f"{term.name} must give one loss an example, not {loss.shape}")
            loss = Loss.of(tf.where(is_example, tf.cast(loss, tf.float32), 0.0))
        return loss._replace(total=term.weight * loss.total)

    def _with_idf(self, trace: Trace) -> Trace:
        if self._word_weights is None:
            return trace
        texts = (trace.source_ids, trace.source_mask), (trace.predicted_ids, trace.summary_mask)
        source, predicted = (
            look_up(ids, tf.math.count_nonzero(mask, 1, dtype=tf.int32))
            for look_up, (ids, mask) in zip(self._word_weights, texts, strict=True)
        )
        return trace._replace(source_idf=source, predicted_idf=predicted)

    def _build_terms(self) -> None:
        """Terms make their weights on an empty example, before an optimizer asks for them."""
        batch = self.batcher.encode(tf.constant([""]), tf.constant([""]))
        self.call(batch._replace(target_ids=batch.target_ids[:, :2]))


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Keras's initializers take their seeds from `random`, whose state is the caller's."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)
