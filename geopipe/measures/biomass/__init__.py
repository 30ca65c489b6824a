"""Dry matter of pasture."""
