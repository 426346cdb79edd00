"""Tiny models with weights large enough that every term of every equation matters."""

import string

import numpy as np
import tensorflow as tf

from data_pipeline.idf import IdfTables
from data_pipeline.vocabulary import Vocabulary
from pgn_keras.models import ARCHITECTURES
from pgn_keras.settings.config import Config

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


def build(seed=0, scale=0.5, loss_terms=(), **settings):
    """With `scale` None, the weights are the model's own initial ones."""
    if settings.get("model") == "presumm":
        sizes = {"transformer_layers": 2, "transformer_heads": 2, "transformer_ff_dim": 8}
        settings = {**sizes, "max_enc_steps": 24, "max_dec_steps": 14, "dropout": 0.0, **settings}
    config = Config.create({**SIZES, "seed": seed, **settings})
    model = ARCHITECTURES[config.model](VOCABULARY, idf_tables(), loss_terms, config=config)
    if scale is not None:
        rng = np.random.default_rng(seed)
        for variable in model.trainable_weights:
            variable.assign(rng.normal(0, scale, variable.shape))
    return model


def encode(model, pairs=PAIRS, rows=None):
    batcher = model.batcher
    examples = batcher.encode(*(tf.constant(texts) for texts in zip(*pairs, strict=True)))
    return batcher.take(examples, tf.range(len(pairs)), rows or len(pairs))


def losses_and_gradients(model, batch, traced=False):
    """Each example's measures, and the gradient of the summed objective by weight's name.

    Only a `traced` recurrence takes the fast backward pass.
    """

    def compute():
        with tf.GradientTape() as tape:
            output = model(batch, training=True)
            total = model.objective(output)
        weights = {model.weight_name(weight): weight.value for weight in model.trainable_weights}
        return output.measures, tape.gradient(total, weights)

    measures, gradients = tf.function(compute, autograph=False)() if traced else compute()
    return measures, {name: tf.convert_to_tensor(g).numpy() for name, g in gradients.items()}


def variable(model, name):
    return next(weight for weight in model.weights if model.weight_name(weight) == name)
