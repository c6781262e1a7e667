"""Training samples and loaders."""
