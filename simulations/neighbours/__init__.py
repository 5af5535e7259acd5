"""Neighbour graphs and their overlap."""
