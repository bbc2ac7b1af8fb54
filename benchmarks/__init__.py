"""Benchmarks against reference libraries. Run each as `python -m benchmarks.NAME DATA_DIR`."""
