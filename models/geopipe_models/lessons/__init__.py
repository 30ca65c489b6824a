"""What each kind of dense network learns from, and its loss."""
