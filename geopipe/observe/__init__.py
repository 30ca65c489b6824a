"""Run a measure over a mosaic or a photo, and remember what it saw."""
