"""The randomly shifted quadtree, with the counts that the samplers draw from."""
