"""Parsers that convert each file format to raw tables."""
