"""Facts to findings, each with a cause and a remedy."""
