"""The GeoCD paper's reconstruction tables, with controls. Needs torch."""
