"""Telling molecular traces from tunnelling: the inputs, the models, and the shipped one."""
