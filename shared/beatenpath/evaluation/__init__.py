"""Evaluation of predictions and routes on held-out data."""
