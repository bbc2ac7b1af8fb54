"""Versioned storage of trained city models."""
