"""The right way to do each job: a library to train with, and a pipeline with every hook."""

__all__ = []
