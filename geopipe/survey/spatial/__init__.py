"""Filling in between photos."""
