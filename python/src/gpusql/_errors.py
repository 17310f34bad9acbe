class Error(Exception):
    """A statement is wrong, or gpusql could not carry it out."""

    __module__ = "gpusql"


class DriverError(Error):
    """The GPU driver is missing, failing or hung. The message names the usual cure."""

    __module__ = "gpusql"


class UnreadWarning(RuntimeWarning):
    """A result may mislead, most often because it lacks what a faulty GPU could not tell."""

    __module__ = "gpusql"
