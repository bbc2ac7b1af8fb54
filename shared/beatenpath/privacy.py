"""Privacy thresholds for stored statistics."""

# Minimum number of people per stored count. For published data (`BehaviourSettings.private` is
# False) it applies only to discovered landmarks, tags, timings and sequences longer than a pair.
MIN_PEOPLE = 3

PUBLISHED_FLAG_HINT = "If the data is already published, pass --published to keep them."
