"""Learn which variables interact directly, then query the fitted model. Start with `sepset.connect`."""

import lazy_loader

# The names are listed in __init__.pyi and imported on first use, so that the command starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
