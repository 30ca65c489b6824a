"""A survey's folder, and how QGIS shows it."""
