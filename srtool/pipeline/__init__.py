"""From a typed table and the user's options to a model: search, refit, validation, stability."""
