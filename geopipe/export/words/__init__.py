"""What a farmer is told, in the report, the web map and the app alike."""
