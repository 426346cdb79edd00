"""See's beam search, wholly in the graph and batched over articles."""

from typing import TYPE_CHECKING, Any, NamedTuple

import tensorflow as tf

from pgn_keras.config import Config
from pgn_keras.decoding import blocking
from pgn_keras.layers.linear import LOG_ZERO
from pgn_keras.layers.recurrence import shaped_like

if TYPE_CHECKING:
    from pgn_keras.models.interface import Candidates, SummarizationModel

_SPARE_CANDIDATES = 8  # Per hypothesis, to stand in for blocked ones.


class Found(NamedTuple):
    """The best hypothesis of each article."""

    ids: tf.Tensor  # [B, T], without the stop token
    lengths: tf.Tensor  # [B]
    mean_log_prob: tf.Tensor  # [B]


class _Beam(NamedTuple):
    """The K live hypotheses of each article, best first. An empty place has LOG_ZERO."""

    ids: tf.Tensor  # [B, K, T]
    last: tf.Tensor  # [B, K]
    log_probs: tf.Tensor  # [B, K] float64, as the original sums them
    coverage: tf.Tensor  # [B, K, I]
    words: blocking.Words


class _Loop(NamedTuple):
    time: tf.Tensor
    beam: _Beam
    state: Any
    best: Found  # The best finished hypothesis or, while there is none, the best live one.
    best_score: tf.Tensor  # [B]
    finished: tf.Tensor  # [B]: how many have finished
    done: tf.Tensor  # [B]


class _Ranked(NamedTuple):
    """The 2K best extensions of each article's beam. At most K of them can be stops."""

    parents: tf.Tensor  # [B, 2K]
    ids: tf.Tensor
    log_probs: tf.Tensor
    penalties: tf.Tensor


class BeamSearch(tf.Module):
    """Source ids [B, I] and lengths [B] -> `Found`. It knows a model only by `start` and `step`."""

    def __init__(self, model: "SummarizationModel", config: Config, compiled: bool = True) -> None:
        super().__init__()
        self._start, self._step, self._codec, self._config = (
            model.start,
            model.step,
            model.codec,
            config,
        )
        # A tf.Module does not find the variables of a Keras model, and a SavedModel needs them.
        self.weights = [variable.value for variable in model.weights]
        signature = [tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32)]
        self.search = tf.function(
            self._search, input_signature=signature, jit_compile=compiled, autograph=False
        )

    def _search(self, ids: tf.Tensor, lengths: tf.Tensor) -> Found:
        config, batch_size = self._config, tf.shape(ids)[0]
        beam_size, max_steps = config.beam_size, config.max_dec_steps
        memory, state = self._start(ids, lengths, beam_size, max_steps)
        # Holding a short article to the minimum could only pad its summary by repetition.
        is_short = lengths < config.min_dec_steps
        fewest = tf.where(is_short, 1, config.min_dec_steps)
        most = tf.where(is_short, tf.minimum(lengths, max_steps), max_steps)

        # Taking stops at K live candidates, so no hypothesis supplies more than K and a stop.
        count = beam_size + 1 + config.block_unk + _SPARE_CANDIDATES * bool(config.block_ngram)

        def advance(loop: _Loop) -> list[_Loop]:
            candidates, state = self._step(memory, loop.state, loop.beam.last, loop.time, count)
            beam = loop.beam._replace(coverage=loop.beam.coverage + candidates.alignment.attention)
            ranked = self._rank(beam, candidates)
            possible = ranked.log_probs > LOG_ZERO / 2
            stops = tf.equal(ranked.ids, self._codec.stop_id)
            living, finishing = possible & ~stops, possible & stops & (loop.time >= fewest[:, None])
            finishing &= _count_before(living) < beam_size
            finished = loop.finished + tf.reduce_sum(tf.cast(finishing, tf.int32), 1)

            places = tf.argsort(tf.cast(~living, tf.int32), stable=True)[:, :beam_size]
            survivors = _pick(ranked._replace(log_probs=_or_zero(living, ranked.log_probs)), places)
            next_beam = self._extend(beam, survivors, loop.time)
            state = state._replace(per_hypothesis=_pick(state.per_hypothesis, survivors.parents))

            # Candidates of one step are equally long, so the first to finish is the step's best.
            finishes = tf.reduce_any(finishing, 1)
            first = tf.argmax(
                tf.cast(tf.where(finishes[:, None], finishing, living), tf.int32), 1, tf.int32
            )
            found, score = self._as_result(beam, _pick(ranked, first), loop.time, finishes)
            lives = tf.reduce_any(living, 1)
            better = ~loop.done & tf.where(
                loop.finished > 0, finishes & (score > loop.best_score), finishes | lives
            )
            best, best_score = _choose(better, (found, score), (loop.best, loop.best_score))
            enough = finished >= beam_size
            if config.length_penalty:
                # Label smoothing leaves a stop some probability everywhere, so poor candidates can
                # fill the quota while a far better one is a word from its end.
                leader = _pick(survivors, tf.zeros_like(finished))
                enough &= best_score >= self._as_result(beam, leader, loop.time, finishes)[1]
            done = loop.done | enough | ~lives | (loop.time + 1 >= most)
            next_loop = _Loop(loop.time + 1, next_beam, state, best, best_score, finished, done)
            return [shaped_like(next_loop, loop)]

        zeros = tf.zeros([batch_size], tf.int32)
        start = _Loop(
            time=tf.constant(0),
            beam=self._first_beam(batch_size, tf.shape(ids)[1]),
            state=state,
            best=Found(tf.zeros([batch_size, max_steps], tf.int32), zeros, tf.zeros([batch_size])),
            best_score=tf.zeros([batch_size], tf.float64),
            finished=zeros,
            done=tf.equal(lengths, 0),
        )
        return tf.while_loop(lambda loop: ~tf.reduce_all(loop.done), advance, [start])[0].best

    def _first_beam(self, batch_size: tf.Tensor, width: tf.Tensor) -> _Beam:
        beam_size, max_steps = self._config.beam_size, self._config.max_dec_steps
        only_first = tf.constant([0.0] + [LOG_ZERO] * (beam_size - 1), tf.float64)
        return _Beam(
            ids=tf.zeros([batch_size, beam_size, max_steps], tf.int32),
            last=tf.fill([batch_size, beam_size], self._codec.start_id),
            log_probs=tf.tile(only_first[None], [batch_size, 1]),
            coverage=tf.zeros([batch_size, beam_size, width]),
            words=blocking.no_words(batch_size, beam_size, max_steps),
        )

    def _rank(self, beam: _Beam, candidates: "Candidates") -> _Ranked:
        config, ids = self._config, candidates.ids
        log_probs = beam.log_probs[..., None] + tf.cast(candidates.log_probs, tf.float64)
        if config.block_unk:
            log_probs = _or_zero(ids != self._codec.unk_id, log_probs)
        if config.block_ngram:
            repeats = blocking.would_repeat(
                beam.words, ids, self._codec.roles(ids), config.block_ngram
            )
            log_probs = _or_zero(~repeats, log_probs)
        # The summary penalty of Gehrmann et al. (2018): attention beyond 1 on any source word.
        excess = tf.reduce_sum(tf.nn.relu(beam.coverage - 1), -1)
        penalties = config.coverage_penalty * tf.cast(excess, tf.float64)

        count = ids.shape[-1]
        flat = [-1, config.beam_size * count]
        places = tf.math.top_k(
            tf.reshape(log_probs - penalties[..., None], flat), 2 * config.beam_size
        ).indices
        parents = places // count
        ids, log_probs = _pick((tf.reshape(ids, flat), tf.reshape(log_probs, flat)), places)
        return _Ranked(parents, ids, log_probs, _pick(penalties, parents))

    def _extend(self, beam: _Beam, survivors: _Ranked, time: tf.Tensor) -> _Beam:
        beam, ids = _pick(beam, survivors.parents), survivors.ids
        words = beam.words
        if self._config.block_ngram:
            words = blocking.append(words, ids, self._codec.roles(ids))
        return _Beam(_put(beam.ids, ids, time), ids, survivors.log_probs, beam.coverage, words)

    def _as_result(
        self, beam: _Beam, chosen: _Ranked, time: tf.Tensor, stopped: tf.Tensor
    ) -> tuple[Found, tf.Tensor]:
        """One candidate an article, as a result and the score that results are compared by."""
        tokens = tf.cast(time + 2, tf.float64)  # The original counts the start and the stop.
        divisor = tokens
        if self._config.length_penalty:
            divisor = ((5 + tokens - 1) / 6) ** self._config.length_penalty
        found = Found(
            _put(_pick(beam.ids, chosen.parents), tf.where(stopped, 0, chosen.ids), time),
            tf.where(stopped, time, time + 1),
            tf.cast(chosen.log_probs / tokens, tf.float32),
        )
        return found, (chosen.log_probs - chosen.penalties) / divisor


def _pick(nest: Any, places: tf.Tensor) -> Any:
    """Indexes the second axis of every tensor, article by article."""
    return tf.nest.map_structure(lambda x: tf.gather(x, places, axis=1, batch_dims=1), nest)


def _choose(condition: tf.Tensor, chosen: Any, otherwise: Any) -> Any:
    def choose(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        return tf.where(tf.reshape(condition, [-1] + [1] * (a.shape.rank - 1)), a, b)

    return tf.nest.map_structure(choose, chosen, otherwise)


def _put(sequences: tf.Tensor, ids: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.equal(tf.range(sequences.shape[-1]), time), ids[..., None], sequences)


def _count_before(flags: tf.Tensor) -> tf.Tensor:
    return tf.cumsum(tf.cast(flags, tf.int32), 1, exclusive=True)


def _or_zero(allowed: tf.Tensor, log_probs: tf.Tensor) -> tf.Tensor:
    return tf.where(allowed, log_probs, tf.constant(LOG_ZERO, tf.float64))
