"""Binning: from feature values to cells, and to the cell code of every row."""
