"""The Keras layers that the architectures are made of.

Axes: B batch, I source length, T target length, E embedding, H hidden, A attention width,
V vocabulary. N counts the queries of one article: T under teacher forcing, and the beam in search.
"""
