"""Activation files, text files and pretrained models."""
