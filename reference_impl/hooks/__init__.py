"""The pipeline hooks: thin wrappers that import the real work only when called."""
