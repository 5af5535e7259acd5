"""Pages, drawn from stored results alone."""
