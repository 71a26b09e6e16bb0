"""The one result of a run, and its forms: terminal, JSON, Markdown and HTML."""
