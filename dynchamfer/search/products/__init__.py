"""Search by matrix products, for l2 in high dimensions."""
