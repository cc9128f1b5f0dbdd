"""Forward selection of features with an additive least-squares model on their cells."""
