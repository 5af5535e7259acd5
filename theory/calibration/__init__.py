"""Calibration: what the permutation null guarantees."""
