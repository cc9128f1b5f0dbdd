"""The dependence between rows: declared by arguments, or recognised from the data."""
