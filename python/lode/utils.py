"""Refuses Kernel Tuner's tuning of OpenACC and OpenMP directives, which is all of its `utils`."""

from lode.errors import UnsupportedError

raise UnsupportedError("lode has no kernel_tuner.utils.directives; pass whole functions instead")
