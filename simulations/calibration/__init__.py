"""Calibrated scores and p-values, under the null and beside it."""
