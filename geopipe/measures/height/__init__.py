"""Crop height, from a flight's surface model."""
