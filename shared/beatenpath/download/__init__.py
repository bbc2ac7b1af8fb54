"""Download of a city's photo records and POIs from public APIs."""
