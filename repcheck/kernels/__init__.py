"""The hot loops. Each is a plain torch function that runs on any device, with tuned twins.

Every tensor has a leading axis of data sets. `orders` is (sets, draws, n) int32, and a draw pairs
row i of the left side with row `orders[..., i]` of the right.
"""
