"""The explorer's panels: one module each, listed in `registry.PANELS`."""
