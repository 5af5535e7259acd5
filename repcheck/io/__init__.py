"""Activation files, text files and pretrained models."""

from repcheck.io.activations import Activations, Provenance, read_activations
from repcheck.io.hooks import collect_layers

__all__ = ["Activations", "Provenance", "collect_layers", "read_activations"]
