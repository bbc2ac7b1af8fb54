"""The default route search: the orienteering problem with time windows."""
