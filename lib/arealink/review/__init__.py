"""People in the loop: explaining a pair, clerical review, and the audit of a finished run."""
