"""The search for slices: conjunctions of conditions under which a loss is high."""
