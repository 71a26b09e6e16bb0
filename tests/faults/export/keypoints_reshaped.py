"""keypoints_out is reshaped where it must be transposed."""

from pipecert.reference_impl import export

CAUGHT_BY = "export/keypoint-rows"
SAYS = "the rows x, y, logit and probability"


def assemble_outputs(image_sizes, outputs):
    if (points := outputs.get("keypoints_out")) is not None:
        outputs["keypoints_out"] = points.reshape(len(points), 17, 4).transpose(1, 2)
    return export.assemble_outputs(image_sizes, outputs)
