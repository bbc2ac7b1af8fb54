"""Interests service: infers a topic mixture from visits and preferences."""
