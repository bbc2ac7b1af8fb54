"""Landmark discovery, naming and lookup."""
