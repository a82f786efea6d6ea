"""Faults in IR."""


class IRError(Exception):
    """The IR is not valid. `site` is the source line, such as `train.py:31`, or empty."""

    def __init__(self, message: str, site: str = "") -> None:
        super().__init__(f"{site}: {message}" if site else message)
        self.site = site


class NoDerivativeError(IRError):
    """The IR asks for a derivative that its method cannot give."""
