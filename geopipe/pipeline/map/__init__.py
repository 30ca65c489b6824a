"""A mapping run: check the request, observe, estimate, publish."""
