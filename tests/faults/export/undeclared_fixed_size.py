"""Every batch is padded to one size, which is not declared."""

from pipecert.reference_impl import export

CAUGHT_BY = "export/pads-images"
SAYS = "padded_size=(128, 128)"


def to_export_inputs(batch, size_divisibility):
    return export.to_export_inputs(batch, padded_size=(128, 128))
