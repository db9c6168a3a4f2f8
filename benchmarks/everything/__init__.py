"""Every job kind through every interface, at three sizes, beside the fastest peer.

    python -m benchmarks.everything [WORD ...]

WORDs choose cases by name, SEED sets the inputs, and GLASSOFAST_RSCRIPT names an Rscript that has glassoFast.
docs/benchmarks.md explains the columns.
"""
