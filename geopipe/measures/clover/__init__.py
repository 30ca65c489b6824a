"""Clover's share of a sward."""
