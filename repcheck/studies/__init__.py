"""Whole studies of real models: what the commands run, as library functions."""
