"""What must be true: one module per suite, one rule per check."""
