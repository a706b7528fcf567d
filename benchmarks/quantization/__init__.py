"""Calibration of the int8 activation ranges that ship with the package."""
