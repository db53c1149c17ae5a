"""The randomly shifted quadtree and its two samplers."""
