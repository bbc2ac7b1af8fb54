"""The public API gateway. It loads no models."""
