"""A heatmap's row is read as x."""

from pipecert.reference_impl import export

CAUGHT_BY = "export/keypoint-heatmaps"
SAYS = "another place"


def assemble_outputs(image_sizes, outputs):
    if "kps_score" in outputs:
        outputs["kps_score"] = outputs["kps_score"].transpose(2, 3)
    return export.assemble_outputs(image_sizes, outputs)
