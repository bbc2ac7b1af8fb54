"""Landmarks service: city listing, landmark search and GPS history matching."""
