"""The summary of a review: a few plain sentences, each with a pointer to its evidence."""
