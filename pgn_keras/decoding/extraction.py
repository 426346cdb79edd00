"""The extractive style: the sentences and clauses that promise the best ROUGE together.

A candidate is the clause from the start of a sentence to one of its tokens, so there is one for
each token, and all are scored at once by a running sum.
"""

from typing import NamedTuple

import tensorflow as tf

from data_pipeline.grouping import number_pairs, rank_in_group
from data_pipeline.word_features import MOST_REPEATS
from pgn_keras.decoding.excerpts import Written, is_short, write_clauses
from pgn_keras.decoding.length import Length
from pgn_keras.decoding.reading import Reading
from pgn_keras.layers.salience import BIGRAM
from pgn_keras.settings.config import Config

# Chosen on validation. F1 would have 1 here; less gives shorter summaries at the same ROUGE.
_LENGTH_SHARE = 0.72
# A summary that starts with the lead introduces its subject, which ROUGE does not reward.
_LEAD_BONUS = 0.25
_LATE_DISCOUNT = 0.2  # What the last token that is read loses against the first.
_MOST_SENTENCES = 4
_MOST_REPEATED = 0.35  # The share of a clause's bigrams that the summary may hold already.
_AT_A_CUT = 0.15  # The least chance that a sentence could end there.
# What a last resort loses. Scores are far smaller, so any better kind of candidate wins.
_UNSOUND, _BROKEN_OFF, _DANGLING, _BARRED = 10.0, 20.0, 30.0, 100.0


class Choice(NamedTuple):
    chosen: tf.Tensor  # [B, I] bool: the last tokens of the clauses so far
    taken: tf.Tensor  # [B, I] bool: all of their tokens
    hits: tf.Tensor  # [B]: the words and bigrams that they should share with a reference
    size: tf.Tensor  # [B]: their words, as ROUGE counts them
    cut_short: tf.Tensor  # [B] bool
    done: tf.Tensor  # [B] bool


def good_ends(reading: Reading) -> tf.Tensor:
    """[B, I] bool: the clause that ends here is grammatical and keeps its meaning."""
    clauses, closes = reading.clauses, tf.sigmoid(reading.edges.closes)
    cut = clauses.cut & (closes > _AT_A_CUT)
    return (clauses.ends_sentence | cut) & clauses.sound


def extract(texts: tf.Tensor, reading: Reading, config: Config, asked: Length) -> Written:
    clauses = reading.clauses
    whole = is_short(reading.article, clauses, config, asked, tf.cast(reading.length, tf.int32))
    choice = choose(reading, asked, whole)
    chosen = tf.where(whole[:, None], clauses.ends_sentence, choice.chosen)
    return write_clauses(texts, reading.article, clauses, chosen, whole, choice.cut_short)


def choose(reading: Reading, asked: Length, done: tf.Tensor) -> Choice:
    """Adds, one at a time, the clause that most raises hits / (words + the reference's words).

    Nothing is chosen in the rows that are `done` already.
    """
    candidates = _Candidates(reading, asked)
    most = tf.where(asked.is_set, asked.most_sentences, _MOST_SENTENCES)
    reference = tf.maximum(_LENGTH_SHARE * reading.length, tf.cast(asked.max_words, tf.float32))
    place = tf.range(reading.ids.shape[1])

    def add(choice: Choice) -> list[Choice]:
        count = tf.reduce_sum(tf.cast(choice.chosen, tf.int32), 1)
        hits, costs = candidates.appraise(choice, count)
        size = choice.size[:, None] + candidates.size
        scores = hits / (size + reference[:, None])
        best = tf.argmax(scores - costs, 1, tf.int32)[:, None]
        score, cost, hits, size = (_at(x, best)[:, 0] for x in (scores, costs, hits, size))

        takes = ~choice.done & (cost < _BARRED)
        takes &= asked.is_set | (count < 1) | (score > choice.hits / (choice.size + reference))
        broken = takes & tf.equal(cost, _BROKEN_OFF)
        inside = takes[:, None] & (place >= _at(reading.clauses.first, best)) & (place <= best)
        return [
            Choice(
                chosen=choice.chosen | (inside & tf.equal(place, best)),
                taken=choice.taken | inside,
                hits=tf.where(takes, hits, choice.hits),
                size=tf.where(takes, size, choice.size),
                cut_short=choice.cut_short | broken,
                done=~takes | broken | (count + 1 >= most),
            )
        ]

    nothing, zeros = tf.zeros_like(reading.clauses.prose), tf.zeros_like(reference)
    start = Choice(nothing, nothing, zeros, zeros, tf.zeros_like(done), done)
    return tf.while_loop(lambda choice: ~tf.reduce_all(choice.done), add, [start])[0]


class _Candidates:
    """The clause that ends at each token. Tensors are [B, I]."""

    def __init__(self, reading: Reading, asked: Length) -> None:
        clauses, features = self._clauses, self._features = reading.clauses, reading.features
        self._asked, self._good = Length(*(x[:, None] for x in asked)), good_ends(reading)
        self._chances = tf.sigmoid(reading.salience.logits)
        could_open = tf.cast(self._good & clauses.ends_sentence & ~clauses.follows, tf.int32)
        in_lead = _at(tf.cumsum(could_open, 1), clauses.first) < 1
        weights = tf.linspace(1.0, 1 - _LATE_DISCOUNT, reading.ids.shape[1])
        self._chances *= tf.where(in_lead, 1 + _LEAD_BONUS, weights)[..., None]
        self._word_size = tf.cast(features.size, tf.float32)
        self.size = self._over_clause(self._word_size)
        self._stem_rank, self._bigram_rank = (
            _earlier_in_group(groups, clauses.first) for groups in (features.stem, features.bigram)
        )
        # Where not even one clause fits, or no sentence ends, the text has to be broken off.
        limit = asked.words_or(tf.cast(reading.length, tf.int32))[:, None]
        is_last = tf.equal(tf.range(reading.ids.shape[1]), reading.lengths[:, None] - 1)
        self._breakable = clauses.prose & (clauses.ends_word | is_last)
        self._breakable &= clauses.words <= tf.maximum(limit, 1)

    def appraise(self, choice: Choice, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The hits that the summary of `count` [B] clauses would have with each, and its cost."""
        stem_uses = _in_group(choice.taken, self._features.stem)
        is_old = _in_group(choice.taken, self._features.bigram) > 0
        # ROUGE clips counts, so a word's n-th use earns only if the reference has it n times.
        nth = tf.one_hot(stem_uses + self._stem_rank, MOST_REPEATS)
        gains = tf.reduce_sum(nth * self._chances[..., :MOST_REPEATS], -1)
        gains += tf.where(is_old | (self._bigram_rank > 0), 0.0, self._chances[..., BIGRAM])
        repeated = self._over_clause(tf.where(is_old, self._word_size, 0.0))
        costs = self._costs(
            choice, count[:, None], stem_uses, repeated <= _MOST_REPEATED * self.size
        )
        return choice.hits[:, None] + self._over_clause(self._word_size * gains), costs

    def _costs(
        self, choice: Choice, count: tf.Tensor, stem_uses: tf.Tensor, is_new: tf.Tensor
    ) -> tf.Tensor:
        clauses, asked, sentence = self._clauses, self._asked, self._features.sentence
        words = tf.reduce_sum(tf.where(choice.chosen, clauses.words, 0), 1, keepdims=True)
        available = (_in_group(choice.chosen, sentence) < 1) & (self._good | clauses.ends_sentence)
        available &= words + clauses.words <= asked.most_words

        opens_badly = clauses.follows & (tf.cumsum(tf.cast(choice.chosen, tf.int32), 1) < 1)
        has_previous = _in_group(choice.chosen, sentence, tf.maximum(sentence - 1, 0)) > 0
        is_named = _at(stem_uses, tf.maximum(clauses.antecedent - 1, 0)) > 0
        resolved = (~clauses.needs_previous | has_previous) & ((clauses.antecedent < 1) | is_named)

        owed = available & (count < tf.maximum(asked.sentences, 1))
        costs = tf.where(owed & (count < 1), _DANGLING, _BARRED)
        breaks = self._breakable & (count < 1)
        # Under a word limit, the start of a telling sentence beats a whole "He was 40."
        breaks &= ~tf.reduce_any(owed, 1, keepdims=True) | ((asked.max_words > 0) & ~opens_badly)
        costs = tf.where(breaks, _BROKEN_OFF, costs)
        costs = tf.where(owed & ~opens_badly, _UNSOUND, costs)
        return tf.where(available & self._good & resolved & is_new & ~opens_badly, 0.0, costs)

    def _over_clause(self, values: tf.Tensor) -> tf.Tensor:
        running = tf.cumsum(values, 1)
        return running - _at(running - values, self._clauses.first)


def _slots(places: tf.Tensor, width: int) -> tf.Tensor:
    """Places within rows of `width` -> places in the flattened batch."""
    return places + width * tf.range(tf.shape(places)[0])[:, None]


def _at(values: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    return tf.gather(values, places, batch_dims=1)


def _in_group(flags: tf.Tensor, groups: tf.Tensor, asked: tf.Tensor | None = None) -> tf.Tensor:
    """How many tokens of each one's own group, or of the `asked` one, are flagged."""
    slots = _slots(groups, groups.shape[1])
    counts = tf.math.unsorted_segment_sum(tf.cast(flags, tf.int32), slots, tf.size(slots))
    return tf.gather(counts, slots if asked is None else _slots(asked, groups.shape[1]))


def _earlier_in_group(groups: tf.Tensor, first: tf.Tensor) -> tf.Tensor:
    """How many earlier tokens share both a token's group and the `first` of its clause."""
    width = groups.shape[1]
    pairs = number_pairs(*(tf.reshape(_slots(x, width), [-1]) for x in (groups, first)))
    return tf.reshape(rank_in_group(pairs), [-1, width])
