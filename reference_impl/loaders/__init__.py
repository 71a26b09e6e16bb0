"""Train and test loaders for detectron2. Importing this package imports torch and detectron2."""

from pipecert.reference_impl.loaders.batches import eval_batches, train_batches

__all__ = ["eval_batches", "train_batches"]
