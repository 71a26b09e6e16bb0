"""Hooks for export."""
