"""Training of city models from records."""
