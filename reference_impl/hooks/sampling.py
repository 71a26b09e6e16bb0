"""Hooks for samplers."""
