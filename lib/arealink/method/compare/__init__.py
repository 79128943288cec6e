"""Comparison vectors: from standardised values to the level of each field for each pair."""
