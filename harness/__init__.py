"""The machinery that runs checks. Nothing in here is public."""
