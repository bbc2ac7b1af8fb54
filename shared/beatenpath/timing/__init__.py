"""Travel times and visit durations."""
