"""Census-scale record linkage: the Fellegi-Sunter model, fitted per area with no training data."""
