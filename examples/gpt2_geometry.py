"""Measure GPT-2's concept directions under two inner products, and write reports/gpt2-geometry."""

from pathlib import Path

import repcheck as rc
from repcheck.report.geometry import report_files
from repcheck.report.publish import publish

root = Path(__file__).resolve().parents[1]
result = rc.concept_geometry(
    "openai-community/gpt2", root / "examples/concepts", move=("male-female", "singular-plural")
)
print(result)
publish(root / "reports/gpt2-geometry", report_files(result))
