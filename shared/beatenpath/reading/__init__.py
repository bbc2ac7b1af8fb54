"""Input file parsing: converts photo, visit, track and place files to typed records."""
