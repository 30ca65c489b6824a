"""The PDF, and charts."""
