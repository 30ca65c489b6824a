"""The verbs in a browser, for people who do not use a terminal."""
