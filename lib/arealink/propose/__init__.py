"""Before a linkage: proposing a configuration from the files, and showing what its passes would compare."""
