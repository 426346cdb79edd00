"""Tiny models with weights large enough that every term of every equation matters."""

import string

import keras
import numpy as np
import tensorflow as tf

from data_pipeline.idf import IdfTables
from data_pipeline.vocabulary import Vocabulary
from pgn_keras.config import Config
from pgn_keras.models import architecture
from pgn_keras.training.objective import Objective

WORDS = ["the", "cat", "dog", "sat", "ran", "on", "mat", "."]
VOCABULARY = Vocabulary(dict.fromkeys(WORDS, "1"))
PIECES = [
    *["[PAD]", "[unused0]", "[unused1]", "[unused2]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"],
    *["the", "cat", "sat", "on", ".", ",", "[", "##]"],
    *string.ascii_lowercase,
    *(f"##{letter}" for letter in string.ascii_lowercase + string.digits),
]
PAIRS = [
    ("the zed cat sat on the zed mat .", "zed sat on yon mat"),
    ("dog ran", "ran"),
    ("qua dog . bix qua", "bix .\nqua cat"),
]
SIZES = {"hidden_dim": 5, "emb_dim": 4, "max_enc_steps": 10, "max_dec_steps": 7, "min_dec_steps": 0}


def idf_tables(seed=0):
    rng = np.random.default_rng(seed)
    return IdfTables(*rng.uniform(1, 5, [2, len(VOCABULARY)]).astype(np.float32), 0.0)


def build(seed=0, scale=0.5, **settings):
    """With `scale` None, the weights are the model's own initial ones."""
    if settings.get("model") == "presumm":
        sizes = {"transformer_layers": 2, "transformer_heads": 2, "transformer_ff_dim": 8}
        settings = {**sizes, "max_enc_steps": 24, "max_dec_steps": 14, "dropout": 0.0, **settings}
    config = Config.create({**SIZES, **settings})
    keras.utils.set_random_seed(seed)
    objective = Objective.build(
        config, VOCABULARY, architecture(config).fetch_assets(config), idf_tables()
    )
    if scale is not None:
        rng = np.random.default_rng(seed)
        for variable in objective.variables:
            variable.assign(rng.normal(0, scale, variable.shape))
    return objective


def encode(objective, pairs=PAIRS, rows=None):
    batcher = objective.model.batcher
    examples = batcher.encode(*(tf.constant(texts) for texts in zip(*pairs, strict=True)))
    return batcher.take(examples, tf.range(len(pairs)), rows or len(pairs))


def losses_and_gradients(objective, batch):
    """Each example's measures, and the gradient of the summed objective by weight's path."""
    with tf.GradientTape() as tape:
        total, measures = objective(batch, training=True)
    gradients = tape.gradient(
        total, {variable.path: variable.value for variable in objective.variables}
    )
    return measures, {path: tf.convert_to_tensor(g).numpy() for path, g in gradients.items()}


def variable(objective, path):
    return next(v for v in objective.variables if v.path == path)
