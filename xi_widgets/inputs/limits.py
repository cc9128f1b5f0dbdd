"""Size limits above which input is rejected or interpreted differently."""

MAX_CLASSES = 2_000

# A numeric target with more distinct values than this defaults to regression.
MAX_NUMERIC_CLASSES = 50

# The maximum number of rows and of values in one call of a model.
BATCH_ROWS = 1 << 16
BATCH_VALUES = 1 << 22

# How far a row of probabilities may be from summing to 1: bfloat16 has a precision of 2 ** -7.
PROBABILITY_TOLERANCE = 1e-2
