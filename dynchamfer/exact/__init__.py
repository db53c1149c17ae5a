"""The exact Chamfer distance under updates."""
