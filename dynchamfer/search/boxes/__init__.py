"""Search by a wide tree of boxes, for points in or near few dimensions."""
