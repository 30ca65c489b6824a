"""Every option, declared once. It imports nothing heavy, so that `--help` is quick."""
