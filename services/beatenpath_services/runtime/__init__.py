"""Infrastructure shared by all services: servers, logging, metrics and tracing."""
