"""The changes that findings advise. `benchmarks/advice.py` applies each, and refits."""

from enum import Enum, auto


class Action(Enum):
    """A change to the model, its inputs or its evaluation that a message advises."""

    REMOVE_LEAK = auto()
    CONVERT_COLUMN = auto()
    CHANGE_SPLIT = auto()
    ADD_FEATURE = auto()
    CALIBRATE = auto()
