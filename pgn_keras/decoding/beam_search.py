"""See's beam search, wholly in the graph and batched over articles."""

from typing import TYPE_CHECKING, Any, NamedTuple

import tensorflow as tf

from pgn_keras.config import Config
from pgn_keras.decoding import blocking
from pgn_keras.decoding.copying import Route, StayInSentence
from pgn_keras.decoding.dials import Dials
from pgn_keras.decoding.rules import FORBIDDEN, Punctuation, Rule, WholeSentences
from pgn_keras.layers.linear import LOG_ZERO
from pgn_keras.layers.recurrence import shaped_like

if TYPE_CHECKING:
    from pgn_keras.models.interface import Candidates, SummarizationModel

_SPARE_CANDIDATES = 8  # Per hypothesis, to stand in for blocked ones.
_SHARE_OF_MAX_WORDS = 0.75  # A summary may stop once it has this many tokens for each word allowed.


class Guide(NamedTuple):
    """What a model with salience knows of its excerpt, besides the ids."""

    hints: tf.Tensor  # [B, X, E]
    route: Route


class Found(NamedTuple):
    """The best hypothesis of each article."""

    ids: tf.Tensor  # [B, T], without the stop token
    lengths: tf.Tensor  # [B]
    mean_log_prob: tf.Tensor  # [B]
    mean_p_gen: tf.Tensor  # [B]: 1 in a model that cannot copy
    stopped: tf.Tensor  # [B] bool: the model ended it, and not a limit
    cost: tf.Tensor  # [B]: what the rules charged it


class _Beam(NamedTuple):
    """The K live hypotheses of each article, best first. An empty place has LOG_ZERO."""

    ids: tf.Tensor  # [B, K, T]
    last: tf.Tensor  # [B, K]
    log_probs: tf.Tensor  # [B, K] float64, as the original sums them
    coverage: tf.Tensor  # [B, K, I]
    words: blocking.Words
    p_gen: tf.Tensor  # [B, K]: summed
    costs: tf.Tensor  # [B, K] float64: what the rules have charged
    rules: tuple[Any, ...]  # The state of each.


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
    costs: tf.Tensor
    penalties: tf.Tensor  # Those costs, and that of coverage.


class BeamSearch(tf.Module):
    """Source ids [B, I] and lengths [B] -> `Found`. It knows a model only by `start` and `step`.

    A model with salience is searched on excerpts, with a `Guide` as the third argument.
    """

    def __init__(
        self,
        model: "SummarizationModel",
        config: Config,
        compiled: bool = True,
        dials: Dials | None = None,
    ) -> None:
        super().__init__()
        self._dials = dials or Dials.fixed(config)
        self._start, self._step, self._codec, self._config = (
            model.start,
            model.step,
            model.codec,
            config,
        )
        self._punctuation = Punctuation.of(model.codec)
        signature = [tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32)]
        self.search = tf.function(
            self._search,
            # Excerpts have one width, so only a source's needs leaving open.
            input_signature=None if config.salience else signature,
            jit_compile=compiled,
            autograph=False,
        )

    def _search(self, ids: tf.Tensor, lengths: tf.Tensor, guide: Guide | None = None) -> Found:
        config, batch_size = self._config, tf.shape(ids)[0]
        beam_size, max_steps = config.beam_size, config.max_dec_steps
        hints = {} if guide is None else {"hints": guide.hints}
        memory, state = self._start(ids, lengths, beam_size, max_steps, **hints)
        rules = self._rules(ids, lengths, guide)
        # Holding a short article to the minimum could only pad its summary by repetition.
        is_short = lengths < self._dials.min_dec_steps
        fewest = tf.where(is_short, 1, self._fewest)
        most = tf.where(is_short, tf.minimum(lengths, max_steps), max_steps)

        # Taking stops at K live candidates, so no hypothesis supplies more than K and a stop.
        count = beam_size + 1 + config.block_unk
        count += _SPARE_CANDIDATES * bool(config.block_ngram or rules)

        def advance(loop: _Loop) -> list[_Loop]:
            candidates, state = self._step(memory, loop.state, loop.beam.last, loop.time, count)
            attention, _, p_gen = candidates.alignment
            beam = loop.beam._replace(
                coverage=loop.beam.coverage + attention,
                p_gen=loop.beam.p_gen + (1.0 if p_gen is None else p_gen),
            )
            ranked = self._rank(beam, candidates, rules)
            possible = ranked.log_probs > LOG_ZERO / 2
            stops = tf.equal(ranked.ids, self._codec.stop_id)
            living, finishing = possible & ~stops, possible & stops & (loop.time >= fewest[:, None])
            finishing &= _count_before(living) < beam_size
            finished = loop.finished + tf.reduce_sum(tf.cast(finishing, tf.int32), 1)

            places = tf.argsort(tf.cast(~living, tf.int32), stable=True)[:, :beam_size]
            survivors = _pick(ranked._replace(log_probs=_or_zero(living, ranked.log_probs)), places)
            next_beam = self._extend(beam, survivors, loop.time, rules)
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
            best, best_score = by_row(better, (found, score), (loop.best, loop.best_score))
            enough = finished >= beam_size
            if config.length_penalty:
                # Label smoothing leaves a stop some probability everywhere, so poor candidates can
                # fill the quota while a far better one is a word from its end.
                leader = _pick(survivors, tf.zeros_like(finished))
                enough &= best_score >= self._as_result(beam, leader, loop.time, finishes)[1]
            done = loop.done | enough | ~lives | (loop.time + 1 >= most)
            next_loop = _Loop(loop.time + 1, next_beam, state, best, best_score, finished, done)
            return [shaped_like(next_loop, loop)]

        zeros, means = tf.zeros([batch_size], tf.int32), tf.zeros([batch_size])
        start = _Loop(
            time=tf.constant(0),
            beam=self._first_beam(batch_size, tf.shape(ids)[1], rules),
            state=state,
            best=Found(
                tf.zeros([batch_size, max_steps], tf.int32), zeros, means, means, zeros > 0, means
            ),
            best_score=tf.zeros([batch_size], tf.float64),
            finished=zeros,
            done=tf.equal(lengths, 0),
        )
        return tf.while_loop(lambda loop: ~tf.reduce_all(loop.done), advance, [start])[0].best

    def _rules(self, ids: tf.Tensor, lengths: tf.Tensor, guide: Guide | None) -> list[Rule]:
        config, stop_id, rules = self._config, self._codec.stop_id, list[Rule]()
        if config.keeps_sentences_whole:
            rules.append(WholeSentences(self._punctuation, stop_id, config.sentences))
        if guide is not None:
            strictness = self._dials.copy_strictness
            rules.append(
                StayInSentence(ids, lengths, guide.route, self._punctuation, stop_id, strictness)
            )
        return rules

    @property
    def _fewest(self) -> int | tf.Variable:
        """The tokens that a summary needs. A length in sentences or words overrules the flag."""
        config = self._config
        if config.sentences:
            return 1
        if config.max_words:
            return int(_SHARE_OF_MAX_WORDS * min(config.max_words, config.max_dec_steps))
        return self._dials.min_dec_steps

    def _first_beam(self, batch_size: tf.Tensor, width: tf.Tensor, rules: list[Rule]) -> _Beam:
        beam_size, max_steps = self._config.beam_size, self._config.max_dec_steps
        only_first = tf.constant([0.0] + [LOG_ZERO] * (beam_size - 1), tf.float64)
        return _Beam(
            ids=tf.zeros([batch_size, beam_size, max_steps], tf.int32),
            last=tf.fill([batch_size, beam_size], self._codec.start_id),
            log_probs=tf.tile(only_first[None], [batch_size, 1]),
            coverage=tf.zeros([batch_size, beam_size, width]),
            words=blocking.no_words(batch_size, beam_size, max_steps),
            p_gen=tf.zeros([batch_size, beam_size]),
            costs=tf.zeros([batch_size, beam_size], tf.float64),
            rules=tuple(rule.start(batch_size, beam_size) for rule in rules),
        )

    def _rank(self, beam: _Beam, candidates: "Candidates", rules: list[Rule]) -> _Ranked:
        config, ids = self._config, candidates.ids
        log_probs = beam.log_probs[..., None] + tf.cast(candidates.log_probs, tf.float64)
        if config.block_unk:
            log_probs = _or_zero(ids != self._codec.unk_id, log_probs)
        if config.block_ngram:
            repeats = blocking.would_repeat(
                beam.words, ids, self._codec.roles(ids), config.block_ngram
            )
            log_probs = _or_zero(~repeats, log_probs)
        costs = beam.costs[..., None] + tf.zeros_like(log_probs)
        for rule, state in zip(rules, beam.rules, strict=True):
            charged = rule.costs(state, ids)
            log_probs = _or_zero(charged < FORBIDDEN, log_probs)
            costs += tf.cast(charged, tf.float64)
        # The summary penalty of Gehrmann et al. (2018): attention beyond 1 on any source word.
        excess = tf.reduce_sum(tf.nn.relu(beam.coverage - 1), -1)
        penalties = costs + config.coverage_penalty * tf.cast(excess, tf.float64)[..., None]

        count = ids.shape[-1]
        flat = [-1, config.beam_size * count]
        places = tf.math.top_k(
            tf.reshape(log_probs - penalties, flat), 2 * config.beam_size
        ).indices
        columns = [tf.reshape(x, flat) for x in (ids, log_probs, costs, penalties)]
        return _Ranked(places // count, *_pick(columns, places))

    def _extend(self, beam: _Beam, survivors: _Ranked, time: tf.Tensor, rules: list[Rule]) -> _Beam:
        beam, ids = _pick(beam, survivors.parents), survivors.ids
        words = beam.words
        if self._config.block_ngram:
            words = blocking.append(words, ids, self._codec.roles(ids))
        return beam._replace(
            ids=_put(beam.ids, ids, time),
            last=ids,
            log_probs=survivors.log_probs,
            words=words,
            costs=survivors.costs,
            rules=tuple(r.advance(s, ids) for r, s in zip(rules, beam.rules, strict=True)),
        )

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
            _pick(beam.p_gen, chosen.parents) / tf.cast(time + 1, tf.float32),
            stopped,
            tf.cast(chosen.costs, tf.float32),
        )
        return found, (chosen.log_probs - chosen.penalties) / divisor


def _pick(nest: Any, places: tf.Tensor) -> Any:
    """Indexes the second axis of every tensor, article by article."""
    return tf.nest.map_structure(lambda x: tf.gather(x, places, axis=1, batch_dims=1), nest)


def by_row(condition: tf.Tensor, chosen: Any, otherwise: Any) -> Any:
    """Takes each article's rows from one nest or the other, by `condition` [B]."""

    def choose(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        return tf.where(tf.reshape(condition, [-1] + [1] * (a.shape.rank - 1)), a, b)

    return tf.nest.map_structure(choose, chosen, otherwise)


def _put(sequences: tf.Tensor, ids: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.equal(tf.range(sequences.shape[-1]), time), ids[..., None], sequences)


def _count_before(flags: tf.Tensor) -> tf.Tensor:
    return tf.cumsum(tf.cast(flags, tf.int32), 1, exclusive=True)


def _or_zero(allowed: tf.Tensor, log_probs: tf.Tensor) -> tf.Tensor:
    return tf.where(allowed, log_probs, tf.constant(LOG_ZERO, tf.float64))
