"""Users' files: images and masks, tagged corpora and tables. A recipe turns each into samples."""

import lazy_loader

# The names in __init__.pyi load on first use, so reading a UAI model does not import scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
