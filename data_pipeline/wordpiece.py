"""PreSumm's ids: BERT's word pieces, with marks around sentences."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from data_pipeline.codec import Codec, Role, WordWeights, extend_word_code
from data_pipeline.errors import UserError
from data_pipeline.sentences import SENTENCE_ENDS
from data_pipeline.vocabulary import UNK_ID, Vocabulary

_SUFFIX = "##"
_PIECES_IN_A_CODE = 8  # Words that agree in as many pieces share an IDF.


class PieceCodec(Codec):
    """Sources are `[CLS] sentence [SEP] ...`; three unused pieces start, end and divide a target.

    Pieces are cut from whole tokens, so that joining them gives the tokens back.
    """

    def __init__(self, pieces: Sequence[str], vocabulary: Vocabulary) -> None:
        import tensorflow_text  # Slow to import, and only this codec needs it.

        super().__init__()
        ids = {piece: index for index, piece in enumerate(pieces)}
        unused = [index for index, piece in enumerate(pieces) if piece.startswith("[unused")]
        if len(unused) < 3 or not ids.keys() >= {"[UNK]", "[CLS]", "[SEP]"}:
            raise UserError("--bert needs [UNK], [CLS], [SEP] and three [unused] pieces")
        self.size, self.unk_id = len(pieces), ids["[UNK]"]
        self.cls_id, self.sep_id = ids["[CLS]"], ids["[SEP]"]
        self.start_id, self.stop_id, self._break_id = unused[:3]
        self.units = tf.constant(pieces)
        roles = [_role(piece) for piece in pieces]
        self._roles = tf.constant(roles, tf.int32)
        self._words = tf.constant(vocabulary.words)
        self._normalize = tensorflow_text.normalize_utf8
        # No token holds a space, so a text that spells a marker is cut up like any other.
        matchable = [
            f" {p}" if role is Role.MARKER else p for p, role in zip(pieces, roles, strict=True)
        ]
        self._tokenizer = tensorflow_text.FastWordpieceTokenizer(
            matchable, _SUFFIX, token_out_type=tf.int32, no_pretokenization=True
        )

    def encode_source(self, words: tf.RaggedTensor, limit: int) -> tf.RaggedTensor:
        words = words[:, :limit]
        positions = tf.ragged.range(words.row_lengths())
        is_last = tf.equal(positions, words.row_lengths()[:, None] - 1).values
        closes = is_last | tf.reduce_any(words.values[:, None] == tf.constant(SENTENCE_ENDS), 1)
        opens = tf.concat([[True], closes], 0)[:-1]
        marked = [
            _marks(opens, self.cls_id),
            self._pieces(words.values),
            _marks(closes, self.sep_id),
        ]
        ids = words.with_values(tf.concat(marked, 1)).merge_dims(1, 2)
        return tf.concat([ids[:, :limit][:, :-1], ids[:, -1:]], 1)  # The last [SEP] is kept.

    def encode_pair(
        self, words: tf.RaggedTensor, summaries: tf.Tensor, source_limit: int, target_limit: int
    ) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        sentences = tf.strings.split(summaries, "\n")
        sentence_words = tf.strings.split(sentences.values)
        pieces = sentence_words.with_values(self._pieces(sentence_words.values)).merge_dims(1, 2)
        divided = tf.concat([pieces, tf.fill([pieces.nrows(), 1], self._break_id)], 1)
        target = sentences.with_values(divided).merge_dims(1, 2)[:, :-1]
        target = tf.concat([target, tf.fill([target.nrows(), 1], self.stop_id)], 1)
        return self.encode_source(words, source_limit), target[:, :target_limit]

    def decode(
        self, ids: tf.RaggedTensor, source_ids: tf.RaggedTensor, source_words: tf.RaggedTensor
    ) -> tf.RaggedTensor:
        ids = tf.ragged.boolean_mask(ids, ids.with_values(self.roles(ids.values) != Role.MARKER))
        text = tf.strings.reduce_join(tf.gather(self.units, ids), 1, separator=" ")
        return tf.strings.split(tf.strings.regex_replace(text, f"(^| ){_SUFFIX}", ""))

    def roles(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._roles, ids)

    def word_weights(self, table: np.ndarray) -> WordWeights:
        """A word's weight goes to its first piece, and other pieces get 0 (You et al., 4.2)."""
        pieces = self._pieces(self._words)
        dense = pieces.to_tensor(shape=[None, _PIECES_IN_A_CODE])
        codes = self._codes(dense, pieces.row_lengths())[:, 0].numpy()
        known, first = np.unique(codes, return_index=True)
        known_codes, known_weights = tf.constant(known), tf.constant(table[first])

        def weigh(ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
            codes = self._codes(ids, lengths)
            places = tf.searchsorted(known_codes, tf.reshape(codes, [-1]))
            places = tf.reshape(tf.minimum(places, len(known) - 1), tf.shape(ids))
            found = tf.equal(tf.gather(known_codes, places), codes)
            weights = tf.where(found, tf.gather(known_weights, places), table[UNK_ID])
            return tf.where(self.roles(ids) == Role.WORD, weights, 0.0)

        return weigh

    def _codes(self, ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """[B, L] -> for each position, the code of the word that would begin there."""
        real = tf.sequence_mask(lengths, tf.shape(ids)[1])
        continues = real & (self.roles(ids) == Role.CONTINUATION)
        codes, unbroken = extend_word_code(tf.zeros_like(ids, tf.int64), ids), real
        for _ in range(_PIECES_IN_A_CODE - 1):
            ids, continues = (tf.pad(x[:, 1:], [[0, 0], [0, 1]]) for x in (ids, continues))
            unbroken &= continues
            codes = tf.where(unbroken, extend_word_code(codes, ids), codes)
        return codes

    def _pieces(self, words: tf.Tensor) -> tf.RaggedTensor:
        """[W] -> [W, None]. Each word gets exactly one first piece."""
        plain = tf.strings.regex_replace(self._normalize(words, "NFD"), r"\p{Mn}", "")  # As BERT.
        plain = tf.strings.regex_replace(
            tf.strings.lower(plain, "utf-8"), f"^({_SUFFIX}.*)?$", "[UNK]"
        )
        return self._tokenizer.tokenize(tf.where(words == "[UNK]", words, plain))


def _role(piece: str) -> Role:
    if piece.startswith(_SUFFIX) and piece != _SUFFIX:
        return Role.CONTINUATION
    is_marker = piece in ("[PAD]", "[CLS]", "[SEP]", "[MASK]") or piece.startswith("[unused")
    return Role.MARKER if is_marker else Role.WORD


def _marks(present: tf.Tensor, marker: int) -> tf.RaggedTensor:
    """[W] bool -> [W, None], holding `marker` once in the rows where it is present."""
    lengths = tf.cast(present, tf.int64)
    return tf.RaggedTensor.from_row_lengths(tf.fill([tf.reduce_sum(lengths)], marker), lengths)
