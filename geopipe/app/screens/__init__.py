"""One for each step from a flight to a tractor."""
