"""What people have told us about a survey."""
