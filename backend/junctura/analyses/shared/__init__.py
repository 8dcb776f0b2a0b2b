"""What several analyses have in common. Nothing here imports an analysis.

`parameters`, `summaries`, `papers` and `figures` are quick to import, for the web server. The rest
computes, in this order: `sources`, `scan`, `detection`, and then `levels`, `classes`, `filtering`.
"""
