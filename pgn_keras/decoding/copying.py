"""A rule that makes the search pay for each departure from the sentence that it is copying.

People judge 2% of copied stretches false, 16% of sentences with words left out, and 47% of those
that join sentences or add words (the labels of Wang et al. 2020). The costs follow that order.
"""

from typing import NamedTuple

import tensorflow as tf

from data_pipeline.word_classes import ESSENTIAL, Class, among
from pgn_keras.decoding.extraction import good_ends
from pgn_keras.decoding.reading import Reading
from pgn_keras.decoding.rules import Punctuation, Rule, Search
from pgn_keras.models.selector import Excerpt

# In nats, chosen on validation and by reading. Leaving out an aside between commas is free.
_SKIP, _JOIN, _NEW_WORD = 6.0, 18.0, 8.0
_POOR_EDGE = 5.0  # For beginning or ending a sentence where the extractive style would not.
_LOST_MEANING = 8.0  # For dropping a negation, a condition or a speaker, or orphaning a pronoun.
_OUT_OF_TURN = 10.0  # For passing over a sentence of the plan.
_EARLY_STOP = 3.0  # Low, since the model may offer nothing but filler in place of the plan.
_BACKWARD = 20.0  # For beginning a sentence that is not further on in the article.
_OFF_PLAN = 5.0  # For a sentence outside the plan, which is the extractive summary.
LOST = 30.0  # A summary that has paid more than this in all is most likely garbled.

_LONGEST_SKIP = 3  # Tokens. Leaving out more tends to lose a subject or a verb, as a join does.
_NOWHERE = 1e6
_TIE = 1e-3
_SHORTEST_ASIDE = 3  # Tokens, with its two commas.


class Route(NamedTuple):
    """What the rule knows of an excerpt's tokens. All are [B, X]."""

    sentence: tf.Tensor
    essential: tf.Tensor  # How many negations, conditions and attributions there are up to here.
    plans_before: tf.Tensor  # How many sentences of the plan come before this one.
    plans_begun: tf.Tensor  # Likewise, with this one.
    opens_aside: tf.Tensor
    closes_aside: tf.Tensor
    dependent: tf.Tensor  # A sentence that began here would need the one before it.
    opening: tf.Tensor  # The cost of beginning a sentence here.
    closing: tf.Tensor  # The cost of ending one after this token.


def route(reading: Reading, excerpt: Excerpt, planned: tf.Tensor) -> Route:
    """`planned` [B, I] marks the tokens that the extractive style would choose."""
    clauses, classes = reading.clauses, reading.clauses.classes

    def at(values: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        return tf.gather(values, places, batch_dims=1)

    is_essential = tf.cast(among(classes, ESSENTIAL), tf.int32)
    essential = tf.cumsum(is_essential, 1)
    before = essential - is_essential
    is_first = tf.equal(tf.range(reading.ids.shape[1]), clauses.first)
    opening, closing = (_POOR_EDGE - tf.math.log_sigmoid(logits) for logits in reading.edges)
    opening += tf.where(before > at(before, clauses.first), _LOST_MEANING, 0.0)
    closing += tf.where(at(essential, clauses.last) > essential, _LOST_MEANING, 0.0)
    opening += tf.where(tf.roll(among(classes, Class.COMMA), 1, 1), 0.0, _POOR_EDGE)
    closing += tf.where(tf.roll(among(classes, Class.COMMA), -1, 1), 0.0, _POOR_EDGE)
    good = good_ends(reading)
    opening = tf.where(is_first, 0.0, opening) + tf.where(at(good, clauses.last), 0.0, _POOR_EDGE)
    begins_plan = tf.cast(planned & is_first, tf.int32)
    plans_begun = tf.cumsum(begins_plan, 1)
    pronoun = among(classes, Class.PERSON | Class.POINTER | Class.CONNECTIVE)
    whole = Route(
        sentence=reading.features.sentence,
        essential=essential,
        plans_before=at(plans_begun - begins_plan, clauses.first),
        plans_begun=plans_begun,
        opens_aside=among(classes, Class.COMMA | Class.OPENING_BRACKET | Class.DASH),
        closes_aside=among(classes, Class.COMMA | Class.CLOSING_BRACKET | Class.DASH),
        dependent=clauses.follows | (pronoun & ~is_first),
        opening=opening + tf.where(planned, 0.0, _OFF_PLAN),
        closing=tf.where(good, 0.0, closing),
    )
    return Route(*(at(values, excerpt.positions) for values in whole))


class _Place(NamedTuple):
    here: tf.Tensor  # [B, K, X] bool: where the last copied word may have come from
    ended: tf.Tensor  # [B, K]: a sentence is to begin


class StayInSentence(Rule):
    """Follows each hypothesis through the excerpt, by the cheapest explanation."""

    def __init__(self, route: Route, strictness: float | tf.Variable = 1.0) -> None:
        self._route, self._strictness = route, strictness

    def start(self, search: Search) -> _Place:
        ids, route = search.source_ids, self._route
        self._ids = tf.where(tf.sequence_mask(search.source_lengths, tf.shape(ids)[1]), ids, -1)
        self._punctuation, self._stop_id = Punctuation.of(search), search.codec.stop_id

        # Each kind of move is [B, from, to].
        place = tf.range(tf.shape(ids)[1])
        distance = place - place[:, None]
        sentences_on = route.sentence[:, None] - route.sentence[:, :, None]
        onward = tf.equal(sentences_on, 0) & (distance > 0)
        intact = tf.equal(route.essential[:, :, None], tf.roll(route.essential, 1, 1)[:, None])
        aside = tf.roll(route.opens_aside, -1, 1)[:, :, None] & (distance > _SHORTEST_ASIDE)
        aside &= tf.roll(route.closes_aside, 1, 1)[:, None]
        free = onward & (tf.equal(distance, 1) | (intact & aside))
        in_turn = route.plans_before[:, None] <= route.plans_begun[:, :, None]
        skip = onward & intact & (distance <= _LONGEST_SKIP + 1)
        moves = (free, skip, sentences_on > 0, in_turn, tf.equal(sentences_on, 1))
        self._moves = tf.cast(tf.concat(moves, -1), tf.float32)
        here = tf.zeros([tf.shape(ids)[0], search.beam_size, tf.shape(ids)[1]], tf.bool)
        return _Place(here, ~search.zeros(tf.bool))

    def costs(self, state: _Place, ids: tf.Tensor) -> tf.Tensor:
        costs = tf.reduce_min(self._by_position(state, ids), -1)
        # A word that the excerpt holds is never counted as new, which would hide a join.
        costs = tf.where(costs < _NOWHERE / 2, costs, _NEW_WORD)
        ends, _ = self._punctuation.look_up(ids)
        closing = tf.reduce_min(tf.where(state.here, self._route.closing[:, None], _NOWHERE), -1)
        own_end = tf.reduce_any(self._continues(state, ids), -1)
        costs = tf.where(ends, tf.where(own_end, 0.0, closing[..., None]), costs)
        begun = self._route.plans_begun[:, None]
        unfinished = tf.reduce_max(tf.where(state.here, begun, 0), -1) < tf.reduce_max(begun, -1)
        stopping = tf.where(unfinished, _EARLY_STOP, 0.0)[..., None]
        return self._strictness * tf.where(tf.equal(ids, self._stop_id), stopping, costs)

    def advance(self, state: _Place, ids: tf.Tensor) -> _Place:
        by_position = self._by_position(state, ids[..., None])[:, :, 0]
        least = tf.reduce_min(by_position, -1, keepdims=True)
        ends, closes = self._punctuation.look_up(ids)
        ended = ends | (closes & state.ended)
        moves = (least < _NOWHERE / 2) & ~ended[..., None]
        return _Place(tf.where(moves, by_position <= least + _TIE, state.here), ended)

    def _continues(self, state: _Place, ids: tf.Tensor) -> tf.Tensor:
        """[B, K, C, X] bool: the candidate is the word that comes next in the excerpt."""
        return tf.roll(state.here, 1, 2)[:, :, None] & self._matches(ids)

    def _matches(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.equal(ids[..., None], self._ids[:, None, None])

    def _by_position(self, state: _Place, ids: tf.Tensor) -> tf.Tensor:
        """[B, K, C, X]: the cost of copying each candidate from each position."""
        route = self._route
        reached = tf.cast(state.here, tf.float32) @ self._moves > 0
        free, skip, later, in_turn, adjoining = tf.split(reached, 5, -1)
        moving = tf.where(free, 0.0, tf.where(skip, _SKIP, _JOIN))
        begun = tf.reduce_any(state.here, -1, keepdims=True)
        in_turn |= ~begun & tf.equal(route.plans_before, 0)[:, None]
        opening = route.opening[:, None] + tf.where(in_turn, 0.0, _OUT_OF_TURN)
        opening += tf.where(begun & ~later, _BACKWARD, 0.0)
        opening += tf.where(route.dependent[:, None] & ~adjoining, _LOST_MEANING, 0.0)
        _, closes = self._punctuation.look_up(ids)
        opening = tf.where(closes[..., None], 0.0, opening[:, :, None])
        costs = tf.where(state.ended[..., None, None], opening, moving[:, :, None])
        return tf.where(self._matches(ids), costs, _NOWHERE)
