"""Model registry: loads trained cities from the store, with Redis as an optional cache."""
