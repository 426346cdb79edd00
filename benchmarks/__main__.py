"""Runs the chosen measures, each in a fresh process, and prints their figures."""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.job import Job, call

MEASURES = {
    **dict.fromkeys(
        (
            "train",
            "train_small",
            "train_cpu",
            "memory",
            "memory_validating",
            "memory_long",
            "memory_sequence",
            "variants",
            "compilation",
            "pipeline",
            "endurance",
        ),
        "training",
    ),
    **dict.fromkeys(("decode", "presumm", "streaming"), "decoding"),
    **dict.fromkeys(("prepare", "prepare_raw"), "preparation"),
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="one of See's .bin files")
    parser.add_argument("--vocab", type=Path, required=True, help="See's vocabulary")
    parser.add_argument("--measures", nargs="*", choices=MEASURES, default=["train", "decode"])
    parser.add_argument("--steps", type=int, default=40, help="training steps to time")
    parser.add_argument(
        "--opennmt", type=Path, nargs="*", default=[], help="environments with OpenNMT-py"
    )
    parser.add_argument("--stablehlo", type=Path, help="a folder to write the programs to")
    flags = parser.parse_args()

    tasks: list[tuple[str, str, str, list[Path]]] = [
        (name, MEASURES[name], name, []) for name in flags.measures
    ]
    tasks += [
        (f"OpenNMT-py in {path}", "opennmt", "measure", [path.absolute()]) for path in flags.opennmt
    ]
    if flags.stablehlo:
        tasks.append(
            (f"StableHLO in {flags.stablehlo}", "stablehlo", "write_programs", [flags.stablehlo])
        )
    for title, module, function, arguments in tasks:
        print(title, flush=True)
        with (
            tempfile.TemporaryDirectory() as scratch,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ):
            job = Job(flags.data.absolute(), flags.vocab.absolute(), Path(scratch), flags.steps)
            figures = process.submit(call, module, function, job, *arguments).result()
        for name, value in (figures or {}).items():
            print(f"  {name:46}{value:10.2f}", flush=True)


if __name__ == "__main__":
    main()
