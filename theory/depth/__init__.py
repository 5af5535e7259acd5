"""The maximum over many scores."""
