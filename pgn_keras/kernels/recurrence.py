"""A recurrent loop whose backward pass does only what has to be sequential.

Automatic differentiation of a `tf.while_loop` stores every intermediate of every step, among them
attention's [B, I, A] tanh, and adds a matrix-sized gradient to each weight on each step. `scan`
stores only the states and the results of matrix products. Going backward it replays each step
around those results, and it takes each matrix's gradient as one large product after the loop.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from pgn_keras.kernels import tensors
from pgn_keras.kernels.loops import Nest, at, stacking_loop
from pgn_keras.kernels.products import Product, multiply, watched_by
from pgn_keras.kernels.tensors import dims, first_order

Step = Callable[[Nest, Nest, Nest], tuple[Nest, Nest]]

flatten, pack, map_nest = tf.nest.flatten, tf.nest.pack_sequence_as, tf.nest.map_structure


def scan(
    step: Step,
    layer: keras.layers.Layer,
    constants: Nest,
    state: Nest,
    inputs: Nest,
    steps: tf.Tensor,
    append_only: Sequence[str] = (),
) -> tuple[Nest, Nest]:
    """Runs `state, output = step(constants, state, inputs[t])` for each t below `steps`.

    A step can be replayed only if it is a function of its arguments and of the weights of `layer`.
    One that draws random numbers, changes a weight or reads any other tensor gets plain automatic
    differentiation, as every step does when it runs eagerly.

    Args:
        step: Its products are fastest through `kernels.matmul`, which our layers use.
        layer: The owner of the weights that `step` reads.
        constants: A nest of tensors and None, the same on every step.
        state: A nest of tensors.
        inputs: A nest of tensors [T, ...].
        steps: How many of the T steps to run. Later outputs are zero.
        append_only: Fields of `state`, a named tuple, in which step t writes slot t and reads only
            earlier slots. Their last value serves every replay, so no other is stored. This is the
            caller's promise, and is not checked.

    Returns:
        The last state, and the outputs stacked as [T, ...].
    """
    steps, length = tf.maximum(steps, 1), dims(flatten(inputs)[0])[0]
    if tensors.on_gpu():
        # A bound that depends on the data would make the GPU wait for the host on every step.
        step, inputs, steps = _idling(step), (inputs, tf.range(length) < steps), length
    products: list[tuple[Product, tf.Tensor]] = []

    def note(product: Product, operand: tf.Tensor) -> tf.Tensor:
        products.append((product, operand))
        return product(operand)

    # This builds any layer that is not built. The compiler drops it, as only its shapes are used.
    with watched_by(note):
        _, example = step(constants, state, at(inputs, 0))
    if not tf.executing_eagerly():
        loop = _Replayer(step, layer, constants, products, append_only, length, steps)
        if results := loop.run(state, inputs):
            return results

    def body(time: tf.Tensor, state: Nest) -> tuple[Nest, Nest]:
        return step(constants, state, at(inputs, time))

    with watched_by(Product.__call__):
        return stacking_loop(body, state, example, length, steps, differentiable=True)


def _idling(step: Step) -> Step:
    """A step with one more input, which says whether to act. If not, its output is zero."""

    def maybe(constants: Nest, state: Nest, inputs: Nest) -> tuple[Nest, Nest]:
        now, acts = inputs
        updated, output = step(constants, state, now)
        kept = map_nest(lambda new, old: tf.where(acts, new, old), updated, state)
        return kept, map_nest(lambda x: tf.where(acts, x, tf.zeros_like(x)), output)

    return maybe


class _Deferred(NamedTuple):
    """A product whose matrix and bias are the same on every step, by their places in `fixed`."""

    matrix: int
    bias: int | None
    dtype: str


class _Replayer:
    """`fixed` holds all that is the same on every step: the weights' values, then the constants."""

    def __init__(
        self,
        step: Step,
        layer: keras.layers.Layer,
        constants: Nest,
        products: Sequence[tuple[Product, tf.Tensor]],
        append_only: Sequence[str],
        length: int | tf.Tensor,
        steps: tf.Tensor,
    ) -> None:
        self.step, self.constants, self.append_only = step, constants, append_only
        self.length, self.steps = length, steps
        self.weights = layer.weights
        sources = [*self.weights, *(c for c in flatten(constants) if c is not None)]
        self.fixed = [tf.convert_to_tensor(source) for source in sources]
        places = {id(source): index for index, source in enumerate(sources)} | {id(None): None}
        # By the order of the calls, so a matrix that is used twice has two entries.
        self.deferred = {
            call: _Deferred(places[id(matrix)], places[id(bias)], dtype)  # type: ignore[arg-type]
            for call, ((matrix, bias, dtype), operand) in enumerate(products)
            if id(matrix) in places and id(bias) in places and _is_usual(matrix, bias, operand)
        }
        self.products = [
            Product(
                self.fixed[matrix], None if bias is None else self.fixed[bias], dtype
            ).prepared()
            for matrix, bias, dtype in self.deferred.values()
        ]
        self.calls, self.has_effects = len(products), False

    def run(self, state: Nest, inputs: Nest) -> tuple[Nest, Nest] | None:
        """None if the step cannot be replayed."""
        matrices = [product.matrix for product in self.products]
        arguments = (self.fixed, matrices, state, at(inputs, 0))
        traced = tf.function(self._recording, autograph=False).get_concrete_function(
            *map_nest(lambda x: tf.TensorSpec(x.shape, x.dtype), arguments)
        )
        graph, (_, example) = traced.graph, traced.structured_outputs
        if (
            self.has_effects
            or graph.external_captures
            or any(op.op_def.is_stateful for op in graph.get_operations())
            or not all(x.dtype.is_floating for x in flatten((state, example[0])))
        ):
            return None

        def body(time: tf.Tensor, state: Nest) -> tuple[Nest, Nest]:
            return traced(self.fixed, matrices, state, at(inputs, time))

        structure: list[Nest] = []

        @tf.custom_gradient
        def loop(*_: tf.Tensor) -> tuple[list[tf.Tensor], Callable[..., Nest]]:
            last, (outputs, saved) = stacking_loop(body, state, example, self.length, self.steps)
            structure.append((last, outputs))

            def backward(*upstream: tf.Tensor) -> Nest:
                dense = pack(structure[0], [tf.convert_to_tensor(d) for d in upstream])
                return list(map(first_order, flatten(self._backward(inputs, last, saved, *dense))))

            return flatten(structure[0]), backward

        results = flatten(loop(*_floats((self.fixed, state, inputs))))
        return pack(structure[0], results)

    def _recording(
        self, fixed: list[tf.Tensor], matrices: list[tf.Tensor], state: Nest, inputs: Nest
    ) -> tuple[Nest, Nest]:
        """One step. Beside its output it gives what a replay needs: its state and its products."""
        results = []

        def record(index: int, product: Product, operand: tf.Tensor) -> tf.Tensor:
            results.append(product._replace(matrix=matrices[index])(operand))
            return results[-1]

        next_state, output = self._step(fixed, record, state, inputs)
        return next_state, (output, (self._replace_append_only(state, lambda _: ()), results))

    def _backward(
        self, inputs: Nest, last_state: Nest, saved: Nest, d_last_state: Nest, d_outputs: Nest
    ) -> Nest:
        """Returns gradients in the order of the float tensors of (fixed, state, inputs)."""
        transposes = [_transposed(product.matrix) for product in self.products]
        differentiable = {i: x for i, x in enumerate(self.fixed) if x.dtype.is_floating}

        def gradients(time: tf.Tensor | int, d_state: Nest) -> tuple[Nest, Nest, Nest]:
            state, results = at(saved, time)
            state = self._replace_append_only(state, lambda name: getattr(last_state, name))
            step_inputs, operands = at(inputs, time), []

            def replay(index: int, _: Product, operand: tf.Tensor) -> tf.Tensor:
                operands.append(operand)
                return _stored_product(operand, results[index], transposes[index])

            # Copies, since one tensor given under two names would get its whole gradient twice.
            fixed = [tf.identity(x) for x in self.fixed]
            varying = (state, _floats(step_inputs), results)
            sources = ({index: fixed[index] for index in differentiable}, varying)
            with tf.GradientTape() as tape:
                tape.watch(sources)
                replayed = map_nest(tf.identity, self._step(fixed, replay, state, step_inputs))
            upstream = flatten((d_state, at(d_outputs, time)))
            d_fixed, d_varying = tape.gradient(flatten(replayed), sources, upstream)
            d_state, d_inputs, d_results = map_nest(_dense, d_varying, varying)
            used = {index: _dense(d, fixed[index]) for index, d in d_fixed.items() if d is not None}
            return d_state, used, (d_inputs, operands, d_results)

        def body(time: tf.Tensor, carried: Nest) -> tuple[Nest, Nest]:
            d_state, d_fixed, stacked = gradients(time, carried[0])
            return (d_state, map_nest(tf.add, carried[1], d_fixed)), stacked

        _, used, example = gradients(0, d_last_state)
        carried = (d_last_state, {index: tf.zeros_like(self.fixed[index]) for index in used})
        (d_state, d_fixed), (d_inputs, *stacked) = stacking_loop(
            body, carried, example, self.length, self.steps, reverse=True
        )
        for places, *arguments in zip(self.deferred.values(), self.products, *stacked, strict=True):
            for index, d in zip(places, _product_gradients(*arguments), strict=False):
                if index is not None:
                    d = tf.cast(d, self.fixed[index].dtype)
                    d_fixed[index] = d_fixed[index] + d if index in d_fixed else d
        return [d_fixed.get(index) for index in differentiable], d_state, d_inputs

    def _step(
        self,
        fixed: list[tf.Tensor],
        deferred_product: Callable[[int, Product, tf.Tensor], tf.Tensor],
        state: Nest,
        inputs: Nest,
    ) -> tuple[Nest, Nest]:
        """The caller's step, with `fixed` standing in for its weights and its constants."""
        calls, indices = itertools.count(), itertools.count()

        def answer(product: Product, operand: tf.Tensor) -> tf.Tensor:
            if next(calls) in self.deferred:
                return deferred_product(next(indices), product, operand)
            return product(operand)

        values = iter(fixed)
        mapping = [(weight, next(values)) for weight in self.weights]
        constants = map_nest(lambda c: c if c is None else next(values), self.constants)
        with keras.StatelessScope(mapping, collect_losses=True) as scope, watched_by(answer):
            results = self.step(constants, state, inputs)
        if next(calls) != self.calls:
            raise ValueError(
                "a step must make the same matrix products each time that it is traced"
            )
        self.has_effects |= bool(scope.losses) or any(
            scope.get_current_value(weight) is not value for weight, value in mapping
        )
        return results

    def _replace_append_only(self, state: Nest, value: Callable[[str], Any]) -> Nest:
        if not self.append_only:
            return state
        return state._replace(**{name: value(name) for name in self.append_only})


def _is_usual(matrix: Any, bias: Any, operand: tf.Tensor) -> bool:
    """Whether it has the shapes that `_product_gradients` knows, with no other broadcasting."""
    is_batched = (
        len(matrix.shape) == operand.shape.rank == 3 and matrix.shape[0] == operand.shape[0]
    )
    has_plain_bias = bias is None or tuple(bias.shape) == tuple(matrix.shape[-1:])
    return (len(matrix.shape) == 2 or is_batched) and has_plain_bias


def _transposed(matrix: tf.Tensor) -> Callable[[tf.Tensor], tf.Tensor]:
    """Multiplies by the transpose. A copy pays for a weight, but not for an article's states."""
    if matrix.shape.rank == 2:
        copy = tf.transpose(matrix)
        return lambda inputs: multiply(inputs, copy)
    return lambda inputs: multiply(inputs, matrix, transpose_b=True)


def _stored_product(
    operand: tf.Tensor, result: tf.Tensor, transposed: Callable[[tf.Tensor], tf.Tensor]
) -> tf.Tensor:
    """`result`, differentiated as the product of `operand` that it is."""

    @tf.custom_gradient
    def product(_operand: tf.Tensor, result: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Nest]]:
        def backward(upstream: tf.Tensor) -> Nest:
            upstream = tf.convert_to_tensor(upstream)
            return tf.cast(transposed(upstream), operand.dtype), upstream

        return tf.identity(result), backward

    return product(operand, result)


def _product_gradients(product: Product, operands: tf.Tensor, d_results: tf.Tensor) -> Nest:
    """[T, ..., D], [T, ..., F] -> the gradients of the matrix and of any bias."""
    matrix, bias, _ = product
    rows = "tbnxyz"[: operands.shape.rank - 1]
    kept = rows[1 : matrix.shape.rank - 1]
    narrowed = (tf.cast(x, matrix.dtype) for x in (operands, d_results))
    d_matrix = tf.einsum(f"{rows}d,{rows}f->{kept}df", *narrowed)
    return d_matrix, None if bias is None else tf.reduce_sum(d_results, range(len(rows)))


def _dense(gradient: tf.Tensor | None, source: tf.Tensor) -> tf.Tensor:
    return tf.zeros_like(source) if gradient is None else tf.convert_to_tensor(gradient)


def _floats(nest: Nest) -> list[tf.Tensor]:
    return [leaf for leaf in flatten(nest) if leaf.dtype.is_floating]
