"""Searches among many clouds."""
