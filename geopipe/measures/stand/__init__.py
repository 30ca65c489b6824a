"""Crop plants, their rows and their gaps."""
