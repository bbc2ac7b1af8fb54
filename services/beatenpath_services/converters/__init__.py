"""Converters between protobuf messages and library types."""
