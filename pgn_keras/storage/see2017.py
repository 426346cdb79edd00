"""Checkpoints of See's TensorFlow 1 code."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from data_pipeline.errors import UserError
from pgn_keras.storage.checkpoints import WEIGHTS, Checkpoint, Progress

_DECODER = "decoder/attention_decoder"
_LINEAR = {
    f"{_DECODER}/Linear": "decoder.combine",
    f"{_DECODER}/Attention/Linear": "decoder.attention.query",
    f"{_DECODER}/calculate_pgen/Linear": "gate",
    f"{_DECODER}/AttnOutputProjection/Linear": "readout",
}
_LSTMS = {
    "encoder/bidirectional_rnn/fw": "encoder.forward",
    "encoder/bidirectional_rnn/bw": "encoder.backward",
    _DECODER: "decoder.gates",
}
# TensorFlow 1.0 named an LSTM's variables differently from later versions.
_LSTM_PARTS = {"kernel": "kernel", "weights": "kernel", "bias": "bias", "biases": "bias"}

NAMES = {
    "embedding/embedding": "embedding/matrix",
    "reduce_final_st/w_reduce_c": "reduce_cell/kernel",
    "reduce_final_st/bias_reduce_c": "reduce_cell/bias",
    "reduce_final_st/w_reduce_h": "reduce_hidden/kernel",
    "reduce_final_st/bias_reduce_h": "reduce_hidden/bias",
    f"{_DECODER}/W_h": "decoder.attention.key/kernel",
    f"{_DECODER}/v": "decoder.attention/vector",
    f"{_DECODER}/coverage/w_c": "decoder.attention/coverage_vector",
    "output_projection/w": "generator/kernel",
    "output_projection/v": "generator/bias",
    **{f"{theirs}/Matrix": f"{ours}/kernel" for theirs, ours in _LINEAR.items()},
    **{f"{theirs}/Bias": f"{ours}/bias" for theirs, ours in _LINEAR.items()},
    **{
        f"{theirs}/lstm_cell/{their_part}": f"{ours}/{our_part}"
        for theirs, ours in _LSTMS.items()
        for their_part, our_part in _LSTM_PARTS.items()
    },
}


def read_checkpoint(location: Path) -> tuple[Checkpoint, dict[str, Any]]:
    """The weights and Adagrad's accumulators under our names, and the settings that they imply."""
    prefix = _find_prefix(location)
    try:
        reader = tf.train.load_checkpoint(str(prefix))
        tensors = {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
    except (tf.errors.OpError, ValueError, RuntimeError, IndexError) as error:
        raise UserError(f"{prefix} is damaged or incomplete: {error}") from error

    step, arrays = int(tensors.pop("global_step", 0)), {}
    for name, tensor in sorted(tensors.items()):
        ours = NAMES.get(name.removeprefix("seq2seq/").removesuffix("/Adagrad"))
        if ours is None:
            raise UserError(f"{prefix} is not from the original pointer-generator: it has {name}")
        kind = "adagrad/accumulator/" if name.endswith("/Adagrad") else WEIGHTS
        # W_h and w_c are stored as the filters of 1 x 1 convolutions.
        arrays[kind + ours] = np.reshape(tensor, tensor.shape[-2:])
    try:
        vocab_size, emb_dim = arrays[f"{WEIGHTS}embedding/matrix"].shape
        (hidden_dim,) = arrays[f"{WEIGHTS}readout/bias"].shape
    except (KeyError, ValueError) as error:
        raise UserError(f"{prefix} lacks weights of the original pointer-generator") from error
    coverage = f"{WEIGHTS}decoder.attention/coverage_vector" in arrays
    settings = {
        "model": "pgn",
        "vocab_size": vocab_size,
        "emb_dim": emb_dim,
        "hidden_dim": hidden_dim,
        "pointer_gen": f"{WEIGHTS}gate/kernel" in arrays,
        "coverage": coverage,
        **dict.fromkeys(("decoder_attention", "multi_hop", "tie_embeddings"), False),
    }
    return Checkpoint(Progress(step=step, coverage=coverage), arrays), settings


def _find_prefix(location: Path) -> Path:
    """Takes a prefix, one of its files, a `train` or `eval` folder, or an experiment's folder."""
    if not location.is_dir():
        prefix = location.with_name(re.sub(r"\.(index|meta|data-\d+-of-\d+)$", "", location.name))
        if _exists(prefix):
            return prefix
    for folder in (location, location / "train"):
        for state in (folder / "checkpoint", folder / "checkpoint_best"):
            # The state file often holds a path on the machine that wrote it.
            text = state.read_text(errors="replace") if state.is_file() else ""
            named = re.search(r'^model_checkpoint_path: "(?:.*[/\\])?(.+)"', text, re.MULTILINE)
            if named and _exists(folder / named[1]):
                return folder / named[1]
        if indexes := list(folder.glob("*.index")):
            newest = max(indexes, key=lambda path: [int(n) for n in re.findall(r"\d+", path.stem)])
            return newest.with_suffix("")
    raise UserError(f"--tf1_checkpoint={location} names no checkpoint: there is no .index file")


def _exists(prefix: Path) -> bool:
    return Path(f"{prefix}.index").is_file()
