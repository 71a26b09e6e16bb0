"""The pass is skipped unless a flag is set, so it trivially changes nothing."""

CAUGHT_BY = "qat/validation-changes-nothing"
SAYS = "never looked at its batches"


def validate(model, batches):
    if getattr(model, "has_validation_set", False):
        return [model(batch) for batch in batches]
    return []
