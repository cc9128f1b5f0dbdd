"""What the Performance tab shows besides metrics: confusion, calibration and residuals."""
