import os

from tests.magic.conftest import notebook

__all__ = ["notebook"]

# Keras reads this on import, and would otherwise require TensorFlow.
os.environ.setdefault("KERAS_BACKEND", "torch")
