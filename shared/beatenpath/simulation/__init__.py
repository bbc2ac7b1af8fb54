"""Synthetic cities and visitors with known ground truth."""
