"""Shortest paths of a few hops in the kNN graph, and softmins over them."""
