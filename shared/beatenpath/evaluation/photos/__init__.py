"""Photo geolocation evaluation: simulated albums, real albums and the guidebook check."""
