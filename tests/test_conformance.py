"""What every public layer and model must do, as a Keras user would try it."""

from collections.abc import Callable
from typing import NamedTuple

import keras
import numpy as np
import pytest
import tensorflow as tf

from data_pipeline.word_features import word_features
from pgn_keras import layers, models
from tests import small_models

flatten, map_nest = tf.nest.flatten, tf.nest.map_structure

LENGTHS = {5: [5, 3], 4: [4, 2]}  # Of the two examples, by the width of their sequence.


def sequence(width, depth):
    return np.random.default_rng(width * depth).normal(size=[2, width, depth]).astype(np.float32)


SOURCE, TARGET, IDS = (
    sequence(5, 6),
    sequence(4, 6),
    np.array([[4, 5, 9, 4, 1], [6, 9, 10, 2, 3]], np.int32),
)


class Case(NamedTuple):
    make: Callable  # From Keras's own options.
    inputs: tuple
    masked: tuple = (0, 1)  # Which inputs carry a Keras mask.
    keyword: str = ""  # Under which the source's mask goes, where no input can carry it.


def layer(kind, *arguments, **settings):
    return lambda **options: kind(*arguments, **settings, **options)


FEATURES = map_nest(np.asarray, word_features(tf.strings.split(["a b c a .", "d e ."]), 5))
COVERAGE = sequence(4, 5) ** 2
LAYERS = {
    "BidirectionalLSTM": Case(layer(layers.BidirectionalLSTM, 3, init_range=0.5), (SOURCE,), (0,)),
    "AdditiveAttention": Case(layer(layers.AdditiveAttention, 3, True), (TARGET, SOURCE, COVERAGE)),
    "MultiHopCopy": Case(layer(layers.MultiHopCopy, 3, True), (TARGET, SOURCE, COVERAGE)),
    "AttentionDecoder": Case(
        layer(layers.AttentionDecoder, 3, True, init_range=0.5), (TARGET, SOURCE)
    ),
    "DecoderSelfAttention": Case(layer(layers.DecoderSelfAttention, 3), (TARGET,), (0,)),
    "CopyDistribution": Case(
        layer(layers.CopyDistribution, 9, most_unknown=5),
        (TARGET, IDS, COVERAGE, sequence(4, 1)),
        (0,),
        "source_mask",
    ),
    "SalienceHead": Case(
        layer(layers.SalienceHead, np.arange(1.0, 10), 0.1), (IDS, FEATURES), (0,)
    ),
    "EmbeddingReconstructor": Case(layer(layers.EmbeddingReconstructor, 0.5), (SOURCE, TARGET)),
    "IdfReconstructor": Case(
        layer(layers.IdfReconstructor), (SOURCE, TARGET, SOURCE[..., 0] ** 2, TARGET[..., 0] ** 2)
    ),
    "WordReconstructor": Case(
        layer(layers.WordReconstructor, 9),
        (COVERAGE / 6, IDS, SOURCE[..., 0] ** 2),
        (0,),
        "source_mask",
    ),
    "SequenceReconstructor": Case(
        layer(layers.SequenceReconstructor, 3, 9, init_std=0.5), (SOURCE, TARGET, IDS)
    ),
}
MODELS = {
    "PointerGenerator": {"coverage": True, "salience": True, "recon": "idf", "multi_hop": True},
    "LeafNats": {"model": "leafnats", "recon": "sequence"},
    "PreSumm": {"model": "presumm", "recon": "embedding"},
}


def test_the_suite_covers_every_public_name():
    assert set(LAYERS) == set(layers.__all__)
    assert {*MODELS, "SummarizationModel"} == set(models.__all__)


@pytest.fixture(params=LAYERS | MODELS)
def case(request):
    if request.param in LAYERS:
        return LAYERS[request.param]
    settings = dict(MODELS[request.param])
    if request.param == "PreSumm":
        settings["bert"] = request.getfixturevalue("tiny_bert")

    def make(dtype="float32"):
        return small_models.build(scale=0.2, precision=dtype, **settings)

    return Case(make, (small_models.encode(make()),), ())


def is_model(subject):
    return isinstance(subject, keras.Model)


def mask_like(array):
    return np.arange(array.shape[1]) < np.array(LENGTHS[array.shape[1]])[:, None]


@keras.saving.register_keras_serializable("tests")
class Masked(keras.layers.Layer):
    """Attaches a mask, as `Embedding(mask_zero=True)` does."""

    def call(self, inputs):
        return tf.identity(inputs)

    def compute_mask(self, inputs, _):
        return (
            keras.ops.arange(inputs.shape[1]) < keras.ops.array(LENGTHS[inputs.shape[1]])[:, None]
        )


def run(subject, case, inputs=None):
    """Its outputs that are numbers, with the masks attached."""
    inputs = map_nest(tf.convert_to_tensor, case.inputs) if inputs is None else inputs
    keywords = {case.keyword: Masked().compute_mask(inputs[1], None)} if case.keyword else {}
    outputs = subject(
        *(Masked(dtype="float32")(x) if i in case.masked else x for i, x in enumerate(inputs)),
        **keywords,
    )
    return list(outputs.measures.values()) if is_model(subject) else flatten(outputs)


def assert_all_close(first, second, tolerance=1e-5):
    for a, b in zip(first, second, strict=True):
        np.testing.assert_allclose(a, b, atol=tolerance, rtol=tolerance)


def test_building_and_configuration(case):
    subject = case.make()
    assert is_model(subject) or not subject.weights
    expected, count = run(subject, case), len(subject.weights)
    assert subject.built and len((run(subject, case), subject.weights)[1]) == count
    twin = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(subject))
    assert twin.built and twin.get_config() == subject.get_config()
    twin.set_weights(subject.get_weights())
    assert_all_close(run(twin, case), expected)


def test_masked_positions_change_nothing(case):
    subject = case.make()
    outputs = run(subject, case)
    if is_model(subject):
        (batch,) = case.inputs
        source = tf.sequence_mask(batch.source_lengths, batch.source_ids.shape[1])
        target = tf.sequence_mask(batch.target_lengths, batch.target_ids.shape[1])
        noisy = batch._replace(
            source_ids=tf.where(source, batch.source_ids, 7),
            target_ids=tf.where(target, batch.target_ids, 6),
        )
        assert_all_close(run(subject, case, [noisy]), outputs)
        return

    def second_alone(array):
        """Without its padding, on any axis that has some."""
        return array[1:][
            (slice(None), *(slice(LENGTHS.get(n, [n, n])[1]) for n in array.shape[1:]))
        ]

    inputs = [
        x._make(f[1:, :3] for f in x) if x is FEATURES else second_alone(x) for x in case.inputs
    ]
    for padded, alone in zip(outputs, flatten(subject(*inputs)), strict=True):
        np.testing.assert_allclose(padded[1:][tuple(map(slice, alone.shape))], alone, atol=1e-5)
    if outputs[0].shape.rank == 3:  # A sequence passes its mask on.
        np.testing.assert_array_equal(outputs[0]._keras_mask, mask_like(outputs[0]))


def test_a_keras_file_holds_it(case, tmp_path):
    subject = case.make()
    expected, saved = run(subject, case), subject
    if not is_model(subject):
        symbols = map_nest(lambda x: keras.Input(x.shape[1:], dtype=x.dtype.name), case.inputs)
        saved = keras.Model(flatten(symbols), run(subject, case, symbols))
    saved.save(tmp_path / "saved.keras")
    loaded = keras.saving.load_model(tmp_path / "saved.keras")
    inputs = flatten(case.inputs)
    outputs = run(loaded, case) if is_model(subject) else loaded(inputs)
    assert_all_close(flatten(outputs), expected)


def test_mixed_precision_narrows_only_the_products(case):
    exact, mixed = case.make(), case.make(dtype="mixed_bfloat16")
    expected, _ = run(exact, case), run(mixed, case)
    mixed.set_weights(exact.get_weights())
    outputs = run(mixed, case)
    assert {x.dtype for x in outputs} == {tf.float32}
    assert {weight.dtype for weight in mixed.weights} <= {"float32"}
    assert_all_close(outputs, expected, 0.08)
    differs = any(np.any(a != b) for a, b in zip(outputs, expected, strict=True))
    assert differs == bool(mixed.weights)


@pytest.mark.slow
def test_compiled_gradients_are_those_of_eager_differentiation(case):
    subject = case.make()
    run(subject, case)

    def gradients(inputs):
        floats = [x for x in flatten(inputs) if x.dtype.is_floating]
        with tf.GradientTape() as tape:
            tape.watch(floats)
            total = sum(tf.reduce_sum(tf.tanh(x)) for x in run(subject, case, inputs))
        sources = [*floats, *(weight.value for weight in subject.trainable_weights)]
        return list(map(tf.convert_to_tensor, tape.gradient(total, sources)))

    inputs = map_nest(tf.convert_to_tensor, case.inputs)
    compiled = tf.function(gradients, jit_compile=True, autograph=False)
    assert_all_close(compiled(inputs), gradients(inputs), 1e-4)


@pytest.mark.parametrize("name", ["BidirectionalLSTM", "DecoderSelfAttention", "AttentionDecoder"])
def test_padding_may_lie_anywhere(name):
    subject, rest = LAYERS[name].make(), LAYERS[name].inputs[1:]
    mask = np.array([[False, True, False, True]] * 2)
    gapped = subject(TARGET, *rest, **{"inputs_mask" if rest else "mask": mask})
    for ours, theirs in zip(flatten(gapped), flatten(subject(TARGET[:, 1::2], *rest)), strict=True):
        np.testing.assert_allclose(ours[:, 1::2] if ours.ndim == 3 else ours, theirs, atol=1e-5)
