"""The linkage model: the mixture estimator, set up for matches, housemates and the rest, area by area."""
