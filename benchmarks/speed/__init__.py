"""Benchmarks of every RPC and CLI command, on inputs that were not used for tuning."""
