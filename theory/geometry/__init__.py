"""Softmax geometry."""
