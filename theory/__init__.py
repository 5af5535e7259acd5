"""What is claimed: each statement with its prediction and its statistical test."""
