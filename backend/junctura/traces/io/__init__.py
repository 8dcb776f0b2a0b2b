"""Reading and writing trace files.

Reading runs one way, and each stage imports only those before it:

1. `formats` finds the samples in a file, in the file's own units.
2. `inference` works out what the file leaves unsaid: the unit, the cuts and the distance.
3. `assembly` gathers many files into one trace set with a report; see `read_traces`.
4. `growth` extends such a reading when files are added or grow.
"""
