"""OpenNMT-py on the same data, through its own commands. Its encoder is half as wide as ours."""

import json
import os
import re
import subprocess
import time
from datetime import datetime
from pathlib import Path

from benchmarks.decoding import long_articles
from benchmarks.job import BEAM_SIZE, DECODE_STEPS, Figures, Job
from data_pipeline.readers import read_documents
from data_pipeline.vocabulary import Vocabulary

_MODEL = {
    "encoder_type": "brnn",
    "layers": 1,
    "enc_hid_size": 256,
    "dec_hid_size": 256,
    "word_vec_size": 128,
    "global_attention": "mlp",
    **dict.fromkeys(
        ("copy_attn", "reuse_copy_attn", "bridge", "share_vocab", "share_embeddings"), True
    ),
    "dropout": [0.0],
    "optim": "adam",
    "learning_rate": 1e-4,
    "max_grad_norm": 2,
    "batch_size": 8,
    "bucket_size": 512,
    "num_workers": 0,
    "src_seq_length_trunc": 400,
    "tgt_seq_length_trunc": 100,
    "src_vocab_size": 50_000,
    "report_every": 1,
    "seed": 1,
}
_STEP = re.compile(r"^\[(\S+ \S+) INFO\] Step +\d+/", re.MULTILINE)


def measure(job: Job, environment: Path) -> Figures:
    def call(program: str, *arguments: object) -> str:
        command = [str(environment / "bin" / program), *map(str, arguments)]
        settings = os.environ | {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
        done = subprocess.run(
            command, cwd=job.scratch, env=settings, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stderr.strip().splitlines()[-1]}")
        return done.stderr

    def write(name: str, texts: list[str], limit: int) -> str:
        (job.scratch / name).write_text("".join(" ".join(t.split()[:limit]) + "\n" for t in texts))
        return name

    documents = [document for document in read_documents(str(job.data)) if document.article]
    corpus = {
        "path_src": write("source", [d.article for d in documents], 400),
        "path_tgt": write("target", [d.summary or "" for d in documents], 99),
    }
    counts = Vocabulary.read(job.vocab, 50_000).counts.items()
    (job.scratch / "vocab").write_text(
        "".join(f"{w}\t{n}\n" for w, n in counts if len(w.split()) == 1)
    )
    steps = job.steps // 2
    settings = {
        "data": {"corpus": corpus},
        "src_vocab": "vocab",
        "save_model": "model",
        "train_steps": steps,
    }
    (job.scratch / "train.yaml").write_text(json.dumps(_MODEL | settings))
    _, first, *_, last = map(
        datetime.fromisoformat, _STEP.findall(call("onmt_train", "-config", "train.yaml"))
    )
    figures = {"training, examples/s": 8 * (steps - 2) / (last - first).total_seconds()}

    def translate(count: int) -> float:
        source, started = write("articles", long_articles(job, count), 400), time.perf_counter()
        lengths = [
            "-min_length",
            DECODE_STEPS,
            "-max_length",
            DECODE_STEPS,
            "-beam_size",
            BEAM_SIZE,
        ]
        call(
            "onmt_translate",
            "-model",
            f"model_step_{steps}.pt",
            "-src",
            source,
            "-batch_size",
            16,
            "-batch_type",
            "sents",
            *lengths,
        )
        return time.perf_counter() - started

    try:  # The difference between two sizes leaves out its start-up.
        figures["decoding, articles/s"] = 48 / -(translate(16) - translate(64))
    except RuntimeError as error:
        print(f"  {error}", flush=True)
    return figures
