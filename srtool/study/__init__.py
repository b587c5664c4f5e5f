"""The comparison of contestants on small training samples, which the Snakefile drives."""
