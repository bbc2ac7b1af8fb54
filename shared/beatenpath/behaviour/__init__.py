"""Next-landmark prediction models."""
