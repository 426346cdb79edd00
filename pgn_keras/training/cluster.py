"""The devices and machines that train together."""

import contextlib
import json
import logging
import os
import sys
from collections.abc import Iterator

import tensorflow as tf

from data_pipeline.errors import UserError

_log = logging.getLogger(__name__)


class Cluster:
    """Every local GPU, and every machine in TF_CONFIG. Make it before any other TensorFlow op."""

    def __init__(self) -> None:
        self.is_chief, self.has_peers = True, False
        if os.environ.get("TF_CONFIG"):
            self._join_peers()
        else:
            devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
            several = len(devices) > 1
            self.strategy = (
                tf.distribute.MirroredStrategy(devices) if several else tf.distribute.get_strategy()
            )
        self._mean = tf.function(self._reduce_mean, autograph=False)

    def log_devices(self) -> None:
        gpus = tf.config.get_visible_devices("GPU")
        names = [
            tf.config.experimental.get_device_details(gpu).get("device_name", gpu.name)
            for gpu in gpus
        ]
        replicas = self.strategy.num_replicas_in_sync
        _log.info(
            "Training on %s%s.",
            ", ".join(names) or "the CPU (TensorFlow sees no GPU)",
            f", with {replicas} replicas in all" if replicas > 1 else "",
        )

    def anyone(self, flag: bool = False) -> bool:
        """Waits for every machine, and says whether any of them raised its flag."""
        return bool(self._mean(tf.constant(float(flag)))) if self.has_peers else flag

    def mean(self, value: float) -> float:
        """Waits for every machine, and gives all of them the same number."""
        return float(self._mean(tf.constant(value, tf.float32))) if self.has_peers else value

    @contextlib.contextmanager
    def surviving_peers(self) -> Iterator[None]:
        """If a peer dies, starts this program again, to wait for it and resume.

        TensorFlow cannot take a restarted worker back into a running process.
        """
        try:
            yield
        except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError):
            if not self.has_peers:
                raise
            _log.warning("A worker was lost. Restarting, to resume when it is back.")
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])

    def _reduce_mean(self, value: tf.Tensor) -> tf.Tensor:
        return self.strategy.reduce("MEAN", self.strategy.run(tf.identity, (value,)), None)

    def _join_peers(self) -> None:
        try:
            json.loads(os.environ["TF_CONFIG"])["task"]["index"]
            self.strategy = tf.distribute.MultiWorkerMirroredStrategy()
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(
                f"TF_CONFIG does not describe a cluster and a task: {error!r}"
            ) from error
        self.is_chief, self.has_peers = self.strategy.extended.should_checkpoint, True
