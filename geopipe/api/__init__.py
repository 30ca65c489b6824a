"""The verbs, as Python users call them."""
