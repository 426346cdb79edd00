"""The papers' equations and the original's search, stated as plainly as possible.

One example at a time, in float64, with no padding, with the whole mixed distribution, and with
automatic differentiation. The product's fast forms are tested against these.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from data_pipeline.vocabulary import START_ID, STOP_ID, UNK_ID


def zeros(size):
    return tf.zeros(size, tf.float64)


class Step(NamedTuple):
    distribution: tf.Tensor  # Over the vocabulary and the article's unknown words.
    attention: tf.Tensor
    coverage: tf.Tensor  # Before this step.
    embedding: tf.Tensor  # You et al. Eq. 10
    hidden: tf.Tensor
    copied: tf.Tensor | None  # The part of the distribution that is copied.


class PlainModel:
    def __init__(self, model):
        self.config, self.size = model.config, model.codec.size
        self.weights = {
            model.weight_name(v): tf.constant(v.numpy(), tf.float64) for v in model.weights
        }

    def linear(self, name, *inputs):
        product = tf.tensordot(tf.concat(inputs, -1), self.weights[f"{name}/kernel"], 1)
        return product + self.weights.get(f"{name}/bias", 0.0)

    def embed(self, token):
        return self.weights["embedding/matrix"][token if token < self.size else UNK_ID]

    def lstm(self, name, inputs, cell, hidden):
        i, j, f, o = tf.split(self.linear(name, inputs, hidden), 4)
        cell = cell * tf.sigmoid(f + 1) + tf.sigmoid(i) * tf.tanh(j)
        return cell, tf.tanh(cell) * tf.sigmoid(o)

    def attention(self, name, memory, query, coverage=None):
        """Nie et al. Eq. 1-2, 9, 13-14 and 18-19, which differ only in their arguments."""
        features = self.linear(f"{name}.key", memory) + self.linear(f"{name}.query", *query)
        if f"{name}/coverage_vector" in self.weights:
            features += coverage[:, None] * self.weights[f"{name}/coverage_vector"]
        return tf.nn.softmax(tf.tensordot(tf.tanh(features), self.weights[f"{name}/vector"], 1))

    def summary_vector(self, earlier, hidden):
        """Nie et al. Eq. 15."""
        if not earlier:
            return tf.zeros_like(hidden)
        earlier = tf.stack(earlier)
        return tf.tensordot(self.attention("decoder_attention", earlier, [hidden]), earlier, 1)

    def start(self, source, attend_first=False):
        def run(name, tokens):
            cell = hidden = zeros(self.config.hidden_dim)
            states = []
            for token in tokens:
                cell, hidden = self.lstm(name, self.embed(token), cell, hidden)
                states.append(hidden)
            return states, cell

        forward, forward_cell = run("encoder.forward", source)
        backward, backward_cell = run("encoder.backward", source[::-1])
        memory = tf.concat([tf.stack(forward), tf.stack(backward[::-1])], 1)
        activation = tf.tanh if self.config.model == "leafnats" else tf.nn.relu
        cell = activation(self.linear("reduce_cell", forward_cell, backward_cell))
        hidden = activation(self.linear("reduce_hidden", forward[-1], backward[-1]))
        context, coverage = zeros(memory.shape[1]), zeros(len(source))
        if attend_first and self.config.model == "pgn":
            coverage = self.attention("decoder.attention", memory, [cell, hidden], coverage)
            context = tf.tensordot(coverage, memory, 1)
        return source, memory, cell, hidden, context, coverage, [], tf.zeros_like(hidden)

    def step(self, state, token):
        source, memory, cell, hidden, context, coverage, earlier, output = state
        config, word = self.config, self.embed(token)
        if config.model == "leafnats":
            has_own = "reconstructor.combine/kernel" in self.weights
            x = self.linear("reconstructor.combine", word, context) if has_own else word
            cell, hidden = self.lstm("decoder.gates", tf.concat([word, output], 0), cell, hidden)
            copy = attention = self.attention("decoder.attention", memory, [hidden])
            context = tf.tensordot(attention, memory, 1)
            summary = self.summary_vector(earlier, hidden)
            output = self.linear("decoder.output", context, summary, hidden)
            features, gate_inputs = self.linear("readout", output), [word, hidden, context, summary]
        else:
            x = self.linear("decoder.combine", word, context)
            cell, hidden = self.lstm("decoder.gates", x, cell, hidden)
            copy = attention = self.attention("decoder.attention", memory, [cell, hidden], coverage)
            context = tf.tensordot(attention, memory, 1)
            summary = [self.summary_vector(earlier, hidden)] if config.decoder_attention else []
            features = self.linear("readout", hidden, context, *summary)  # Eq. 16
            gate_inputs = [context, cell, hidden, x, *summary]  # Eq. 17
            if config.multi_hop:  # Eq. 18-19
                copy = self.attention(
                    "second_hop", memory, [context, cell, hidden, *summary], coverage
                )

        if "generator/kernel" in self.weights:
            logits = self.linear("generator", features)
        else:
            logits = tf.tensordot(self.weights["embedding/matrix"], features, 1)
            logits += self.weights["generator/bias"]
        distribution, copied = tf.nn.softmax(logits), None
        if config.pointer_gen:  # Eq. 20
            p_gen, size = (
                tf.sigmoid(self.linear("gate", *gate_inputs)),
                max(self.size, max(source) + 1),
            )
            copied = (1 - p_gen) * tf.tensordot(copy, tf.one_hot(source, size, dtype=tf.float64), 1)
            distribution = p_gen * tf.pad(distribution, [[0, size - self.size]]) + copied
        state = (
            source,
            memory,
            cell,
            hidden,
            context,
            coverage + attention,
            [*earlier, hidden],
            output,
        )
        return Step(distribution, attention, coverage, x, hidden, copied), state

    def losses(self, source, target, idf):
        state, steps = self.start(source), []
        for token in [START_ID, *target[:-1]]:
            step, state = self.step(state, token)
            steps.append(step)
        wanted = target if self.config.pointer_gen else list(map(self.known, target))
        chosen = [step.distribution[token] for step, token in zip(steps, wanted, strict=True)]
        losses = {"loss": -tf.reduce_mean(tf.math.log(chosen))}
        if self.config.coverage:
            repeated = [tf.reduce_sum(tf.minimum(s.attention, s.coverage)) for s in steps]
            losses["coverage_loss"] = tf.reduce_mean(repeated)
        if self.config.recon == "sequence":
            losses["recon_loss"] = self.sequence_loss(source, tf.stack([s.hidden for s in steps]))
        elif self.config.recon == "words":
            losses["recon_loss"] = self.word_loss(source, steps, idf.source)
        elif self.config.recon != "none":
            losses["recon_loss"] = self.embedding_loss(source, steps, idf)
        return losses

    def known(self, token):
        return token if token < self.size else UNK_ID

    def embedding_loss(self, source, steps, idf):
        """You et al. Eq. 11-13."""

        def mean(vectors, tokens, table):
            weights = [
                float(table[self.known(t)]) if self.config.recon == "idf" else 1 for t in tokens
            ]
            return sum(w * vector for w, vector in zip(weights, vectors, strict=True)) / sum(
                weights
            )

        predicted = [int(np.argmax(step.distribution)) for step in steps]
        r_x = mean(map(self.embed, source), source, idf.source)
        r_y = mean([step.embedding for step in steps], predicted, idf.target)
        return 1 - tf.tensordot(r_x, r_y, 1) / (tf.norm(r_x) * tf.norm(r_y))

    def word_loss(self, source, steps, idf):
        rarest = max(float(idf[self.known(token)]) for token in source)
        weights = [float(idf[token]) if token < self.size else rarest for token in source]
        covered = tf.minimum(tf.gather(sum(step.copied for step in steps), source), 1)
        return 1 - tf.reduce_sum(covered * weights) / sum(weights)

    def sequence_loss(self, source, states):
        """You et al. Eq. 7-9, as a mean per source token."""
        cell = hidden = context = zeros(self.config.hidden_dim)
        word, total = zeros(self.config.emb_dim), 0
        for token in source:
            x = self.linear("reconstructor.decoder.combine", word, context)
            cell, hidden = self.lstm("reconstructor.decoder.gates", x, cell, hidden)
            attention = self.attention("reconstructor.decoder.attention", states, [cell, hidden])
            context = tf.tensordot(attention, states, 1)
            features = self.linear("reconstructor.readout", hidden, context)
            total -= tf.nn.log_softmax(self.linear("reconstructor.generator", features))[
                self.known(token)
            ]
            word = self.embed(token)
        return total / len(source)


class Hypothesis(NamedTuple):
    tokens: list
    log_prob: float
    state: tuple
    coverage: np.ndarray


def beam_search(model, source):
    """The original's rules, with the optional ones. Returns the tokens and their mean log-prob."""
    config = model.config

    def penalized(hypothesis):
        excess = np.maximum(hypothesis.coverage - 1, 0).sum()
        return hypothesis.log_prob - config.coverage_penalty * excess

    def final_score(hypothesis):
        length = len(hypothesis.tokens)
        if config.length_penalty:
            return penalized(hypothesis) / ((5 + length - 1) / 6) ** config.length_penalty
        return penalized(hypothesis) / length

    def is_blocked(tokens):
        n = config.block_ngram
        ngrams = [tuple(tokens[i : i + n]) for i in range(1, len(tokens) - n + 1)] if n else []
        return len(set(ngrams)) < len(ngrams) or (config.block_unk and tokens[-1] == UNK_ID)

    live = [
        Hypothesis([START_ID], 0.0, model.start(source, config.attend_first), np.zeros(len(source)))
    ]
    finished, steps = [], 0

    def has_enough():
        if config.length_penalty and finished and live:
            is_ahead = max(map(final_score, finished)) >= final_score(live[0])
            return is_ahead and len(finished) >= config.beam_size
        return len(finished) >= config.beam_size

    while steps < config.max_dec_steps and not has_enough():
        candidates = []
        for tokens, log_prob, state, coverage in live:
            step, state = model.step(state, tokens[-1])
            coverage = coverage + step.attention.numpy()
            candidates += [
                Hypothesis([*tokens, token], log_prob + log_p, state, coverage)
                for token, log_p in enumerate(np.log(step.distribution))
                if not is_blocked([*tokens, token])
            ]
        live = []
        for candidate in sorted(candidates, key=penalized, reverse=True):
            if candidate.tokens[-1] != STOP_ID:
                live.append(candidate)
            elif steps >= config.min_dec_steps:
                finished.append(candidate)
            if len(live) == config.beam_size:
                break
            if len(finished) == config.beam_size and not config.length_penalty:
                break
        steps += 1
    best = max(finished or live, key=final_score)
    return [t for t in best.tokens[1:] if t != STOP_ID], best.log_prob / len(best.tokens)
