"""The exact distance from points to triangles, through the tree of boxes."""
