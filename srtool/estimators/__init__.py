"""The scikit-learn face of srtool: one estimator a file, on the options and methods of `base`."""
