"""Replays a stream of updates through a tracker or a baseline, and times it."""
