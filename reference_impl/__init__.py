"""The right way to do each job: a library to train with, and a pipeline with every hook."""

from pipecert.reference_impl.hooks.categories import *  # noqa: F403
from pipecert.reference_impl.hooks.detection import *  # noqa: F403
from pipecert.reference_impl.hooks.export import *  # noqa: F403
from pipecert.reference_impl.hooks.models import *  # noqa: F403
from pipecert.reference_impl.hooks.sampling import *  # noqa: F403
from pipecert.reference_impl.hooks.streams import *  # noqa: F403
