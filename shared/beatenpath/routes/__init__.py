"""Route search and scheduling."""
