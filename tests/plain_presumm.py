"""BertSumAbs as Devlin et al. and Liu and Lapata state it: one example, in float64."""

import math

import tensorflow as tf


class PlainPreSumm:
    def __init__(self, model):
        self.config, self.codec, self.bert = model.config, model.codec, model.bert
        self.weights = {
            model.weight_name(v): tf.constant(v.numpy(), tf.float64) for v in model.weights
        }

    def linear(self, name, inputs):
        """BERT keeps an axis for the heads in its kernels."""
        kernel = tf.reshape(self.weights[f"{name}/kernel"], [inputs.shape[-1], -1])
        return inputs @ kernel + tf.reshape(self.weights[f"{name}/bias"], [-1])

    def norm(self, name, inputs, epsilon):
        mean, variance = tf.nn.moments(inputs, -1, keepdims=True)
        scaled = (inputs - mean) / tf.sqrt(variance + epsilon)
        return scaled * self.weights[f"{name}/gamma"] + self.weights[f"{name}/beta"]

    def attention(self, prefix, last, heads, queries, memory, causal=False):
        """Vaswani et al. Eq. 1, a head and a query at a time."""
        parts = {"query": queries, "key": memory, "value": memory}
        split = (tf.split(self.linear(prefix + name, x), heads, 1) for name, x in parts.items())
        results = []
        for query, key, value in zip(*split, strict=True):
            scores, rows = query @ tf.transpose(key) / math.sqrt(key.shape[1]), []
            for time in range(len(query)):
                seen = time + 1 if causal else len(key)
                rows.append(tf.nn.softmax(scores[time : time + 1, :seen]) @ value[:seen])
            results.append(tf.concat(rows, 0))
        return self.linear(prefix + last, tf.concat(results, 1))

    def encode(self, source):
        """Sentences alternate between the two segments."""
        segments = [(source[: i + 1].count(self.codec.cls_id) - 1) % 2 for i in range(len(source))]
        states = sum(
            tf.gather(self.weights[f"{table}_embedding/embeddings"], list(rows))
            for table, rows in (
                ("token", source),
                ("segment", segments),
                ("position", range(len(source))),
            )
        )
        states = self.norm("embeddings_layer_norm", states, 1e-12)
        for index in range(self.bert.num_layers):
            name = f"transformer_layer_{index}/"
            attended = self.attention(
                f"{name}self_attention_layer/",
                "attention_output",
                self.bert.num_heads,
                states,
                states,
            )
            states = self.norm(f"{name}self_attention_layer_norm", states + attended, 1e-12)
            inner = gelu(self.linear(f"{name}feedforward_intermediate_dense", states))
            outer = self.linear(f"{name}feedforward_output_dense", inner)
            states = self.norm(f"{name}feedforward_layer_norm", states + outer, 1e-12)
        return states

    def losses(self, source, target):
        """The reported losses, and the objective, which is smoothed and weighted."""
        config, matrix, memory = self.config, self.weights["embedding/matrix"], self.encode(source)
        words, width = tf.gather(matrix, [self.codec.start_id, *target[:-1]]), matrix.shape[1]
        positions = [
            [
                wave(time / 10_000 ** (i / width))
                for i in range(0, width, 2)
                for wave in (math.sin, math.cos)
            ]
            for time in range(len(target))
        ]
        states, heads = (
            words * math.sqrt(width) + tf.constant(positions, tf.float64),
            config.transformer_heads,
        )
        for name in (f"decoder{index}." for index in range(config.transformer_layers)):
            normed = self.norm(f"{name}norm0", states, 1e-6)
            states += self.attention(f"{name}self_attention.", "merge", heads, normed, normed, True)
            normed = self.norm(f"{name}norm1", states, 1e-6)
            context = self.attention(f"{name}source_attention.", "merge", heads, normed, memory)
            states += context
            inner = gelu(self.linear(f"{name}expand", self.norm(f"{name}norm2", states, 1e-6)))
            states += self.linear(f"{name}contract", inner)
        logits = self.norm("decoder.norm", states, 1e-6) @ tf.transpose(matrix)
        log_probs = tf.nn.log_softmax(logits + self.weights["generator/bias"])
        loss = -tf.reduce_mean(tf.gather(log_probs, target, batch_dims=1))

        previous = tf.concat([0 * context[:1], context[:-1]], 0)  # You et al. Eq. 10-12
        r_y = tf.reduce_mean(
            self.linear("reconstructor.combine", tf.concat([words, previous], 1)), 0
        )
        r_x = tf.reduce_mean(tf.gather(self.weights["token_embedding/embeddings"], source), 0)
        recon = 1 - tf.tensordot(r_x, r_y, 1) / (tf.norm(r_x) * tf.norm(r_y))
        smoothed = (1 - config.label_smoothing) * loss - config.label_smoothing * tf.reduce_mean(
            log_probs
        )
        return {"loss": loss, "recon_loss": recon}, smoothed + config.reconstruction_weight * recon


def gelu(x):
    return x / 2 * (1 + tf.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
