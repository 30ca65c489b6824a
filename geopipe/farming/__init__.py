"""A farm through the season: its settings, its ledger, and what its visits say together."""
