"""The upsampling suite."""
