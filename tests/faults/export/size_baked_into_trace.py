"""The size to which boxes are clipped is a constant of the trace."""

from detectron2.structures import Instances

from tests.correct.export._tracing import one_by_one, traced

CAUGHT_BY = "export/rcnn-parity"
SAYS = "at the example's size only"


def export_model(model, example_batch):
    def inference(model, image):
        images = model.preprocess_image([{"image": image}])
        images.image_sizes = [tuple(int(side) for side in image.shape[1:])]
        features = model.backbone(images.tensor)
        proposals, _ = model.proposal_generator(images, features)
        return model.roi_heads(images, features, proposals)[0][0]

    run = traced(model, example_batch, lambda *given: inference(*given).get_fields())
    return one_by_one(lambda image: Instances(image.shape[1:], **run(image)))
