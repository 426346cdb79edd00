"""A recurrent loop whose backward pass does only what has to be sequential.

Automatic differentiation of a `tf.while_loop` stores every intermediate of every step, among them
attention's [B, I, A] tanh, and adds a matrix-sized gradient to each weight on each step. `scan`
stores only the states and the results of matrix products. Going backward it replays each step
around those results, and it takes each matrix's gradient as one large product after the loop.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from pgn_keras.layers.linear import Product, dims, matmul

Nest = Any
Step = Callable[[Nest, Nest, Nest], tuple[Nest, Nest]]

flatten, pack, map_nest = tf.nest.flatten, tf.nest.pack_sequence_as, tf.nest.map_structure


def scan(
    step: Step,
    constants: Nest,
    state: Nest,
    inputs: Nest,
    steps: tf.Tensor,
    append_only: Sequence[str] = (),
) -> tuple[Nest, Nest]:
    """Runs `state, output = step(constants, state, inputs[t])` for each t below `steps`.

    Args:
        step: Must reach every tensor that needs a gradient through its arguments, and call each
            `Product` exactly once.
        constants: A nest of tensors, `Product`s and None, the same on every step.
        state: A nest of float tensors.
        inputs: A nest of tensors [T, ...].
        steps: How many of the T steps to run. Later outputs are zero.
        append_only: Fields of `state`, a named tuple, in which step t writes slot t and reads only
            earlier slots. Their last value serves every replay, so no other is stored.

    Returns:
        The last state, and the outputs stacked as [T, ...].
    """
    operands = map_nest(lambda c: (c.matrix, c.bias) if isinstance(c, Product) else c, constants)
    arguments = (operands, state, inputs)
    loop = _Loop(step, constants, tf.maximum(steps, 1), append_only)
    structure: list[Nest] = []

    @tf.custom_gradient
    def run(*_: tf.Tensor) -> tuple[list[tf.Tensor], Callable[..., list[tf.Tensor]]]:
        results, saved = loop.forward(state, inputs)
        structure.append(results)

        def backward(*upstream: tf.Tensor) -> list[tf.Tensor]:
            dense = [tf.convert_to_tensor(gradient) for gradient in upstream]
            return _floats(loop.backward(inputs, results[0], saved, *pack(results, dense)))

        return flatten(results), backward

    flat_results = run(*_floats(arguments))
    return pack(structure[0], flatten(flat_results))


def time_major(sequence: tf.Tensor) -> tf.Tensor:
    """[B, T, D] -> [T, B, 1, D]: each step sees what a search with a beam of one would."""
    return tf.transpose(sequence, [1, 0, 2])[:, :, None]


def batch_major(stacked: tf.Tensor) -> tf.Tensor:
    """[T, B, 1, D] -> [B, T, D]."""
    return tf.transpose(tf.squeeze(stacked, 2), [1, 0, 2])


class _Loop:
    def __init__(
        self, step: Step, constants: Nest, steps: tf.Tensor, append_only: Sequence[str]
    ) -> None:
        self.step, self.constants, self.steps = step, constants, steps
        self.append_only = append_only
        self.products = [c for c in flatten(constants) if isinstance(c, Product)]

    def forward(self, state: Nest, inputs: Nest) -> tuple[Nest, Nest]:
        """Returns (last state, outputs) and, for `backward`, (states, results of products)."""

        def body(time: tf.Tensor, state: Nest) -> tuple[Nest, Nest]:
            results: list[tf.Tensor] = [None] * len(self.products)

            def record(index: int, operand: tf.Tensor) -> tf.Tensor:
                results[index] = self.products[index](operand)
                return results[index]

            next_state, output = self.step(self._bound(record), state, _at(inputs, time))
            stored = self._replace_append_only(state, lambda _: ())
            return next_state, (output, (stored, results))

        last_state, (outputs, saved) = _stacking_loop(body, state, inputs, self.steps)
        return (last_state, outputs), saved

    def backward(
        self, inputs: Nest, last_state: Nest, saved: Nest, d_last_state: Nest, d_outputs: Nest
    ) -> Nest:
        """Returns gradients in the order of the float tensors of (constants, state, inputs)."""
        transposes = [_transposed(product.matrix) for product in self.products]
        plain = _floats([c for c in flatten(self.constants) if not isinstance(c, Product)])

        def body(time: tf.Tensor, carried: Nest) -> tuple[Nest, Nest]:
            d_state, d_plain = carried
            state, results = _at(saved, time)
            state = self._replace_append_only(state, lambda name: getattr(last_state, name))
            step_inputs = _at(inputs, time)
            operands: list[tf.Tensor] = [None] * len(self.products)

            def replay(index: int, operand: tf.Tensor) -> tf.Tensor:
                operands[index] = operand
                return _stored_product(operand, results[index], transposes[index])

            sources = (state, plain, _floats(step_inputs), results)
            with tf.GradientTape() as tape:
                tape.watch(sources)
                replayed = self.step(self._bound(replay), state, step_inputs)
            d_state, d_plain_here, d_inputs, d_results = tape.gradient(
                flatten(replayed),
                sources,
                output_gradients=flatten((d_state, _at(d_outputs, time))),
                unconnected_gradients=tf.UnconnectedGradients.ZERO,
            )
            carried = (d_state, map_nest(tf.add, d_plain, d_plain_here))
            return carried, (d_inputs, operands, d_results)

        carried = (d_last_state, [tf.zeros_like(constant) for constant in plain])
        (d_state, d_plain), (d_inputs, operands, d_results) = _stacking_loop(
            body, carried, inputs, self.steps, reverse=True
        )
        d_products = map(_product_gradients, self.products, operands, d_results)
        remaining = iter(d_plain)
        d_constants = [
            next(d_products) if isinstance(constant, Product) else next(remaining)
            for constant in flatten(self.constants)
            if isinstance(constant, Product) or _floats(constant)
        ]
        return d_constants, d_state, d_inputs

    def _bound(self, multiply: Callable[[int, tf.Tensor], tf.Tensor]) -> Nest:
        """The constants, with the i-th product replaced by `multiply(i, .)`."""

        def bind(constant: Any) -> Any:
            if not isinstance(constant, Product):
                return constant
            return lambda operand: multiply(self.products.index(constant), operand)

        return map_nest(bind, self.constants)

    def _replace_append_only(self, state: Nest, value: Callable[[str], Any]) -> Nest:
        if not self.append_only:
            return state
        return state._replace(**{name: value(name) for name in self.append_only})


def _stacking_loop(
    body: Callable[[tf.Tensor, Nest], tuple[Nest, Nest]],
    carried: Nest,
    inputs: Nest,
    steps: tf.Tensor,
    reverse: bool = False,
) -> tuple[Nest, Nest]:
    """Runs `carried, output = body(t, carried)`, and stacks the outputs to the inputs' length."""
    length = dims(flatten(inputs)[0])[0]
    # Only its shapes are used, so the compiler drops this first evaluation.
    example = body(tf.constant(0), carried)[1]
    stacks = map_nest(lambda x: tf.TensorArray(x.dtype, length, element_shape=x.shape), example)

    def iterate(count: tf.Tensor, carried: Nest, stacks: Nest) -> Nest:
        time = steps - 1 - count if reverse else count
        next_carried, output = body(time, carried)
        written = map_nest(lambda stack, x: stack.write(time, x), stacks, output)
        return count + 1, shaped_like(next_carried, carried), written

    _, carried, stacks = tf.while_loop(
        lambda count, *_: count < steps, iterate, (tf.constant(0), carried, stacks)
    )
    return carried, map_nest(lambda stack: stack.stack(), stacks)


def shaped_like(nest: Nest, earlier: Nest) -> Nest:
    """Gives loop variables back the static shapes that tracing their update has lost."""
    return map_nest(lambda new, old: tf.ensure_shape(new, old.shape), nest, earlier)


def _transposed(matrix: tf.Tensor) -> Callable[[tf.Tensor], tf.Tensor]:
    """Multiplies by the transpose. A copy pays for a weight, but not for an article's states."""
    if matrix.shape.rank == 2:
        return Product(tf.linalg.matrix_transpose(matrix))
    return lambda inputs: matmul(inputs, matrix, transpose_b=True)


def _stored_product(
    operand: tf.Tensor, result: tf.Tensor, transposed: Callable[[tf.Tensor], tf.Tensor]
) -> tf.Tensor:
    """`result`, differentiated as the product of `operand` that it is."""

    @tf.custom_gradient
    def product(_operand: tf.Tensor, result: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Nest]]:
        return tf.identity(result), lambda upstream: (transposed(upstream), upstream)

    return product(operand, result)


def _product_gradients(product: Product, operands: tf.Tensor, d_results: tf.Tensor) -> Nest:
    """[T, B, N, D], [T, B, N, F] -> gradients of the matrix and of the bias."""
    equation = "tbnd,tbnf->df" if product.matrix.shape.rank == 2 else "tbnd,tbnf->bdf"
    dtype = product.matrix.dtype
    d_matrix = tf.einsum(equation, tf.cast(operands, dtype), tf.cast(d_results, dtype))
    return d_matrix, None if product.bias is None else tf.reduce_sum(d_results, [0, 1, 2])


def _at(stacks: Nest, time: tf.Tensor) -> Nest:
    return map_nest(lambda stack: tf.gather(stack, time), stacks)


def _floats(nest: Nest) -> list[tf.Tensor]:
    return [leaf for leaf in flatten(nest) if leaf is not None and leaf.dtype.is_floating]
