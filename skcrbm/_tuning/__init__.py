"""From "auto" to settings: folds, searches, the linear score and calibration."""
