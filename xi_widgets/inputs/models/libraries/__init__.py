"""One module per model library, named after the library's top-level package.

Each module defines `Adapter`, a subclass of `ModelAdapter`. The registry finds it by file name.
"""
