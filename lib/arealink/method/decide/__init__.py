"""From the odds of single pairs to links: rivals, households, cutoffs and clusters."""
