"""The two autoencoders of the GeoCD paper. Each maps (B, N, 3) points to (B, points, 3)."""
