"""The HTTP transport: the JSON and gRPC-Web API, and the static map page."""
