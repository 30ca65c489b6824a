"""A person's answers about the imagery, and how they correct a survey."""
