"""Softmax models, their reparameterisations, and small networks."""
