"""Exports as teams write them, around detectron2's own TracingAdapter."""

import importlib.util
import io
import sys
import types
from pathlib import Path

import detectron2
import torch
from detectron2.modeling.postprocessing import detector_postprocess


def detectron2_export(name):
    """Import one module of detectron2.export, whose own __init__ may need Caffe2."""
    if "detectron2.export" not in sys.modules:
        package = sys.modules["detectron2.export"] = types.ModuleType("detectron2.export")
        package.__path__ = [str(Path(detectron2.__file__).parent / "export")]
    return importlib.import_module(f"detectron2.export.{name}")


def unscaled(model, image):
    """One image's detections in its own pixels."""
    if hasattr(model, "roi_heads"):
        return model.inference([{"image": image}], do_postprocess=False)[0]
    images = model.preprocess_image([{"image": image}])
    features = model.backbone(images.tensor)
    features = [features[name] for name in model.head_in_features]
    return model.forward_inference(images, features, model.head(features))[0]


def traced(model, example_batch, inference=unscaled):
    """A function from an image to what `inference` gives, through TorchScript."""
    image = example_batch[0]["image"]
    adapter = detectron2_export("flatten").TracingAdapter(model, image, inference)
    module = torch.jit.trace(adapter, image, check_trace=False)

    def run(image):
        with torch.jit.optimized_execution(False):
            return adapter.outputs_schema(module(image))

    return run


def through_onnx(model, example_batch, opset, dynamic=True):
    """A function from an image to its unscaled detections, through onnxruntime."""
    import onnxruntime

    image, file = example_batch[0]["image"].float(), io.BytesIO()
    adapter = detectron2_export("flatten").TracingAdapter(model, image, unscaled).eval()
    axes = {"image": {1: "height", 2: "width"}} if dynamic else None
    torch.onnx.export(
        adapter,
        (image,),
        file,
        input_names=["image"],
        dynamic_axes=axes,
        opset_version=opset,
        dynamo=False,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(file.getvalue(), options)

    def run(image):
        arrays = session.run(None, {"image": image.float().numpy()})
        return adapter.outputs_schema([torch.from_numpy(array) for array in arrays])

    return run


def rescaled(found, item):
    found._image_size = tuple(item["image"].shape[1:])
    return {"instances": detector_postprocess(found, item["height"], item["width"])}


def one_by_one(run):
    return lambda batch: [rescaled(run(item["image"]), item) for item in batch]
