#!/usr/bin/env bash
# Compare three small language models, and write reports/three-models. Run from the project's root.
set -euo pipefail

layers=$(mktemp -d)
trap 'rm -r "$layers"' EXIT

repcheck extract distilbert/distilgpt2 examples/sentences.txt --out "$layers/distilgpt2.npz"
repcheck extract distilbert/distilbert-base-uncased examples/sentences.txt --out "$layers/distilbert.npz"
repcheck extract sentence-transformers/all-MiniLM-L6-v2 examples/sentences.txt --out "$layers/MiniLM.npz"

repcheck compare "$layers"/{distilgpt2,distilbert,MiniLM}.npz \
  --groups examples/topics.txt --out reports/three-models
