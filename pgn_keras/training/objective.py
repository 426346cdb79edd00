"""A model with its reconstructor: all that is trained."""

from typing import NamedTuple, Self

import keras
import tensorflow as tf

from data_pipeline.batching import Batch
from data_pipeline.idf import IdfTables
from data_pipeline.vocabulary import Vocabulary
from pgn_keras.config import Config
from pgn_keras.layers.linear import Block
from pgn_keras.losses import token_mean
from pgn_keras.models import architecture, precision_scope
from pgn_keras.models.interface import ParameterGroup, SummarizationModel
from pgn_keras.reconstructors import build_reconstructor


class Objective(NamedTuple):
    config: Config
    model: SummarizationModel
    reconstructor: Block | None

    @classmethod
    def build(
        cls, config: Config, vocabulary: Vocabulary, assets: dict[str, str], idf: IdfTables | None
    ) -> Self:
        with precision_scope(config):
            model = architecture(config)(config, vocabulary, assets, idf)
            return cls(
                config, model, build_reconstructor(config, model.codec, model.trace_widths, idf)
            )

    def __call__(self, batch: Batch, training: bool) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        """The sum over examples of You et al. Eq. 15, and each example's named measures, [B]."""
        losses, trace, alignment = self.model(batch, training=training)
        if self.reconstructor is not None:
            loss = self.reconstructor(trace, training=training)
            losses["recon_loss"] = loss.weighted(self.config.reconstruction_weight)
        measures = {name: loss.per_example for name, loss in losses.items()}
        if alignment.p_gen is not None:
            measures["p_gen"] = token_mean(alignment.p_gen, batch.target_lengths)
        return tf.add_n([loss.total for loss in losses.values()]), measures

    def parameter_groups(self) -> dict[str, ParameterGroup]:
        groups = self.model.parameter_groups()
        if self.reconstructor is not None:
            variables = groups["main"].variables + self.reconstructor.trainable_variables
            groups["main"] = groups["main"]._replace(variables=variables)
        return groups

    @property
    def variables(self) -> list[keras.Variable]:
        return [
            variable for group in self.parameter_groups().values() for variable in group.variables
        ]
