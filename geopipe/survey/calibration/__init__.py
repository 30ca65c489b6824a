"""Correcting a survey for its site, from its ground samples."""
