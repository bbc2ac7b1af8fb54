"""Photos service: assigns photos without GPS to landmarks."""
