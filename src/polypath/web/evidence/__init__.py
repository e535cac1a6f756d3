"""A draft's evidence, as one HTML page and as GeoJSON for QuPath."""
