"""The gRPC services and the CLI, built on the `beatenpath` library."""
