"""The map that opens in a browser."""
