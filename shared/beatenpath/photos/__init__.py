"""Geolocation of photos without GPS, using the Burst-HMM of Chen and Grauman (2011)."""
