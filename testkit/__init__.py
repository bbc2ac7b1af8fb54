"""Simulators and fake servers that tests and benchmarks share. Not part of the wheel."""
