"""What both trackers share: the store of points, the updates and the saved format."""
