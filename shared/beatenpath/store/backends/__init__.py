"""Storage backends of the model store."""
