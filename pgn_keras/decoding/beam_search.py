"""See's beam search, wholly in the graph and batched over articles."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from pgn_keras.decoding import sampling
from pgn_keras.decoding.blocking import NoRepeatedNgram
from pgn_keras.decoding.copying import Route, StayInSentence
from pgn_keras.decoding.dials import Dials
from pgn_keras.decoding.hypotheses import Found, Shortlist, by_row, pick
from pgn_keras.decoding.length import LENGTH_SPEC, Length
from pgn_keras.decoding.rules import FORBIDDEN, NoUnknownWord, Rule, Search, WholeSentences
from pgn_keras.kernels.tensors import LOG_ZERO, shaped_like
from pgn_keras.models import SummarizationModel
from pgn_keras.models.search_step import Candidates
from pgn_keras.settings.config import Config

_UNFINISHED = 1e9  # Ranks a hypothesis that met the limit below any that stopped.
_SPARE_CANDIDATES = 8  # Per hypothesis, to stand in for blocked ones.
_SHARE_OF_MAX_WORDS = 0.75  # A summary may stop once it has this many tokens for each word allowed.


class Guide(NamedTuple):
    """What a model with salience knows of its excerpt, besides the ids."""

    hints: tf.Tensor  # [B, X, E]
    route: Route


class _Beam(NamedTuple):
    """The K live hypotheses of each article, best first. An empty place has LOG_ZERO."""

    ids: tf.Tensor  # [B, K, T]
    last: tf.Tensor  # [B, K]
    log_probs: tf.Tensor  # [B, K] float64, as the original sums them
    coverage: tf.Tensor  # [B, K, I]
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
    shortlist: Shortlist | tuple[()]  # Only where alternatives are wanted.


class _Ranked(NamedTuple):
    """The 2K best extensions of each article's beam. At most K of them can be stops."""

    parents: tf.Tensor  # [B, 2K]
    ids: tf.Tensor
    log_probs: tf.Tensor
    costs: tf.Tensor
    penalties: tf.Tensor  # Those costs, and that of coverage.


class BeamSearch(tf.Module):
    """Source ids [B, I] and lengths [B] -> `Found`. It knows a model only by `start` and `step`.

    `search_all` also takes each summary's `Length` and, with salience, the excerpts' `Guide`. It
    also gives the `n_best` of each article, as `Found` [B, N, ...], if that is over 1.
    With a `temperature`, each of those is a search of its own with a beam of one, ranked by chance.
    """

    def __init__(
        self,
        model: SummarizationModel,
        config: Config,
        compiled: bool = True,
        dials: Dials | None = None,
        rules: Sequence[Rule] = (),
    ) -> None:
        super().__init__()
        self._dials, self._own_rules = dials or Dials.fixed(config), tuple(rules)
        self._start, self._step, self._codec = model.start, model.step, model.codec
        self._config, self._beam_size = config, 1 if config.temperature else config.beam_size
        signature = [
            tf.TensorSpec([None, None], tf.int32),
            tf.TensorSpec([None], tf.int32),
            LENGTH_SPEC,
        ]
        self.search_all = tf.function(
            self._sample if config.temperature else self._search,
            # Excerpts have one width, so only a source's needs leaving open.
            input_signature=None if config.salience else signature,
            jit_compile=compiled,
            autograph=False,
        )

    def search(self, ids: tf.Tensor, lengths: tf.Tensor) -> Found:
        return self.search_all(ids, lengths, Length.of(self._config, ids))[0]

    def _sample(
        self, ids: tf.Tensor, lengths: tf.Tensor, asked: Length, guide: Guide | None = None
    ) -> tuple[Found, Any]:
        config, samples = self._config, self._config.n_best

        def repeated(nest: Any) -> Any:
            articles = tf.range(tf.shape(ids)[0] * samples) // samples
            return tf.nest.map_structure(lambda x: tf.gather(x, articles), nest)

        rows, row_lengths = repeated((ids, lengths))
        noise = sampling.gumbel_noise(rows, row_lengths, samples, config.max_dec_steps, config.seed)
        found, _ = self._search(
            rows, row_lengths, repeated(asked), guide and repeated(guide), noise
        )
        drawn = tf.nest.map_structure(lambda x: tf.reshape(x, [-1, samples, *x.shape[1:]]), found)
        return Found(*(x[:, 0] for x in drawn)), drawn if samples > 1 else ()

    def _search(
        self,
        ids: tf.Tensor,
        lengths: tf.Tensor,
        asked: Length,
        guide: Guide | None = None,
        noise: tf.Tensor | None = None,
    ) -> tuple[Found, Any]:
        config, batch_size = self._config, tf.shape(ids)[0]
        beam_size, max_steps = self._beam_size, config.max_dec_steps
        hints = {} if guide is None else {"hints": guide.hints}
        memory, state = self._start(ids, lengths, beam_size, max_steps, **hints)
        rules = self._rules(asked, guide)
        # Holding a short article to the minimum could only pad its summary by repetition.
        is_short = lengths < self._dials.min_dec_steps
        fewest = tf.where(is_short, 1, self._fewest(asked))
        most = tf.where(is_short, tf.minimum(lengths, max_steps), max_steps)

        # Taking stops at K live candidates, so no hypothesis supplies more than K and a stop.
        count = beam_size + 1 + config.block_unk
        count += _SPARE_CANDIDATES * (len(rules) > config.block_unk)
        count = count if noise is None else sampling.CANDIDATES

        def advance(loop: _Loop) -> list[_Loop]:
            candidates, state = self._step(memory, loop.state, loop.beam.last, loop.time, count)
            attention, _, p_gen = candidates.alignment
            beam = loop.beam._replace(
                coverage=loop.beam.coverage + attention,
                p_gen=loop.beam.p_gen + (1.0 if p_gen is None else p_gen),
            )
            ranked = self._rank(
                beam, candidates, rules, None if noise is None else noise[:, loop.time]
            )
            possible = ranked.log_probs > LOG_ZERO / 2
            stops = tf.equal(ranked.ids, self._codec.stop_id)
            living, finishing = possible & ~stops, possible & stops & (loop.time >= fewest[:, None])
            finishing &= _count_before(living) < beam_size
            finished = loop.finished + tf.reduce_sum(tf.cast(finishing, tf.int32), 1)

            places = tf.argsort(tf.cast(~living, tf.int32), stable=True)[:, :beam_size]
            survivors = pick(ranked._replace(log_probs=_or_zero(living, ranked.log_probs)), places)
            next_beam = self._extend(beam, survivors, loop.time, rules)
            state = state._replace(per_hypothesis=pick(state.per_hypothesis, survivors.parents))

            # Candidates of one step are equally long, so the first to finish is the step's best.
            finishes = tf.reduce_any(finishing, 1)
            first = tf.argmax(
                tf.cast(tf.where(finishes[:, None], finishing, living), tf.int32), 1, tf.int32
            )
            found, score = self._as_result(beam, pick(ranked, first), loop.time, finishes)
            lives = tf.reduce_any(living, 1)
            better = ~loop.done & tf.where(
                loop.finished > 0, finishes & (score > loop.best_score), finishes | lives
            )
            best, best_score = by_row(better, (found, score), (loop.best, loop.best_score))
            enough = finished >= beam_size
            if config.length_penalty and noise is None:
                # Label smoothing leaves a stop some probability everywhere, so poor candidates can
                # fill the quota while a far better one is a word from its end.
                leader = pick(survivors, tf.zeros_like(finished))
                enough &= best_score >= self._as_result(beam, leader, loop.time, finishes)[1]
            done = loop.done | enough | ~lives | (loop.time + 1 >= most)
            shortlist = loop.shortlist
            if shortlist:
                ending = finishing | (living & (loop.time + 1 >= most)[:, None])
                ended, scores = self._as_result(beam, ranked, loop.time, finishing)
                scores = tf.where(finishing, scores, scores - _UNFINISHED)
                shortlist = shortlist.offered(ended, _or_zero(ending & ~loop.done[:, None], scores))
            next_loop = _Loop(
                loop.time + 1, next_beam, state, best, best_score, finished, done, shortlist
            )
            return [shaped_like(next_loop, loop)]

        zeros, shortlist = tf.zeros([batch_size], tf.int32), ()
        if config.n_best > 1 and noise is None:
            places = [batch_size, config.n_best]
            no_scores = tf.fill(places, tf.constant(LOG_ZERO, tf.float64))
            shortlist = Shortlist(_nothing(places, max_steps), no_scores)  # type: ignore[assignment]
        start = _Loop(
            time=tf.constant(0),
            beam=self._first_beam(Search(ids, lengths, beam_size, max_steps, self._codec), rules),
            state=state,
            best=_nothing([batch_size], max_steps),
            best_score=tf.zeros([batch_size], tf.float64),
            finished=zeros,
            done=tf.equal(lengths, 0),
            shortlist=shortlist,
        )
        (end,) = tf.while_loop(lambda loop: ~tf.reduce_all(loop.done), advance, [start])
        return end.best, end.shortlist and end.shortlist.found

    def _rules(self, asked: Length, guide: Guide | None) -> list[Rule]:
        config, rules = self._config, list[Rule]()
        if config.block_unk:
            rules.append(NoUnknownWord())
        if config.block_ngram:
            rules.append(NoRepeatedNgram(config.block_ngram))
        if config.keeps_sentences_whole:
            rules.append(WholeSentences(asked.sentences))
        if guide is not None:
            rules.append(StayInSentence(guide.route, self._dials.copy_strictness))
        return [*rules, *map(copy.copy, self._own_rules)]

    def _fewest(self, asked: Length) -> tf.Tensor:
        """The tokens that a summary needs. A length in sentences or words overrules the flag."""
        words = tf.cast(tf.minimum(asked.max_words, self._config.max_dec_steps), tf.float32)
        by_words = tf.cast(_SHARE_OF_MAX_WORDS * words, tf.int32)
        by_length = tf.where(asked.sentences > 0, 1, by_words)
        return tf.where(asked.is_set, by_length, self._dials.min_dec_steps)

    def _first_beam(self, search: Search, rules: list[Rule]) -> _Beam:
        zeros, width = search.zeros(), tf.shape(search.source_ids)[1]
        places = [tf.shape(zeros)[0], search.beam_size]
        states = (rule.start(search) for rule in rules)
        return _Beam(
            ids=tf.zeros([*places, search.max_steps], tf.int32),
            last=zeros + self._codec.start_id,
            log_probs=_or_zero(tf.range(search.beam_size) == 0, search.zeros(tf.float64)),
            coverage=tf.zeros([*places, width]),
            p_gen=search.zeros(tf.float32),
            costs=search.zeros(tf.float64),
            rules=tuple(() if state is None else state for state in states),
        )

    def _rank(
        self, beam: _Beam, candidates: Candidates, rules: list[Rule], noise: tf.Tensor | None
    ) -> _Ranked:
        config, ids = self._config, candidates.ids
        log_probs = beam.log_probs[..., None] + tf.cast(candidates.log_probs, tf.float64)
        costs = beam.costs[..., None] + tf.zeros_like(log_probs)
        for rule, state in zip(rules, beam.rules, strict=True):
            charged = tf.cast(rule.costs(state, ids), tf.float64)
            allowed = charged < FORBIDDEN / 2
            log_probs = _or_zero(allowed, log_probs)
            costs = tf.where(allowed, costs + charged, costs)
        # The summary penalty of Gehrmann et al. (2018): attention beyond 1 on any source word.
        excess = tf.reduce_sum(tf.nn.relu(beam.coverage - 1), -1)
        penalties = costs + config.coverage_penalty * tf.cast(excess, tf.float64)[..., None]

        count = ids.shape[-1]
        flat = [-1, self._beam_size * count]
        merit = tf.reshape(log_probs - penalties, flat)
        if noise is not None:
            merit = merit / config.temperature + noise
        places = tf.math.top_k(merit, 2 * self._beam_size).indices
        columns = [tf.reshape(x, flat) for x in (ids, log_probs, costs, penalties)]
        return _Ranked(places // count, *pick(columns, places))

    def _extend(self, beam: _Beam, survivors: _Ranked, time: tf.Tensor, rules: list[Rule]) -> _Beam:
        beam, ids = pick(beam, survivors.parents), survivors.ids
        return beam._replace(
            ids=_put(beam.ids, ids, time),
            last=ids,
            log_probs=survivors.log_probs,
            costs=survivors.costs,
            rules=tuple(r.advance(s, ids) for r, s in zip(rules, beam.rules, strict=True)),
        )

    def _as_result(
        self, beam: _Beam, chosen: _Ranked, time: tf.Tensor, stopped: tf.Tensor
    ) -> tuple[Found, tf.Tensor]:
        """Candidates, [B] or [B, C], as results and the scores that results are compared by."""
        tokens = tf.cast(time + 2, tf.float64)  # The original counts the start and the stop.
        divisor = tokens
        if self._config.length_penalty:
            divisor = ((5 + tokens - 1) / 6) ** self._config.length_penalty
        found = Found(
            _put(pick(beam.ids, chosen.parents), tf.where(stopped, 0, chosen.ids), time),
            tf.where(stopped, time, time + 1),
            tf.cast(chosen.log_probs / tokens, tf.float32),
            pick(beam.p_gen, chosen.parents) / tf.cast(time + 1, tf.float32),
            stopped,
            tf.cast(chosen.costs, tf.float32),
        )
        return found, (chosen.log_probs - chosen.penalties) / divisor


def _nothing(shape: list[Any], max_steps: int) -> Found:
    zeros, means = tf.zeros(shape, tf.int32), tf.zeros(shape)
    return Found(tf.zeros([*shape, max_steps], tf.int32), zeros, means, means, zeros > 0, means)


def _put(sequences: tf.Tensor, ids: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.equal(tf.range(sequences.shape[-1]), time), ids[..., None], sequences)


def _count_before(flags: tf.Tensor) -> tf.Tensor:
    return tf.cumsum(tf.cast(flags, tf.int32), 1, exclusive=True)


def _or_zero(allowed: tf.Tensor, log_probs: tf.Tensor) -> tf.Tensor:
    return tf.where(allowed, log_probs, tf.constant(LOG_ZERO, tf.float64))
