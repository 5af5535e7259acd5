"""Checks of other people's metrics, p-values, thresholds and permutation tests."""

from .api import check_calibration, check_metric, check_p_value, check_threshold
from .properties import Properties
from .report import Finding, Outcome, Report

__all__ = [
    "Finding",
    "Outcome",
    "Properties",
    "Report",
    "check_calibration",
    "check_metric",
    "check_p_value",
    "check_threshold",
]
