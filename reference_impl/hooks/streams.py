"""Hooks for shards, records, mixing, video and bootstrapping."""
