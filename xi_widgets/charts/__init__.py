"""Altair charts of result rows, for the explorer, `chart()` and exported pages alike."""
