"""Side-by-side timings. Importing this package limits numerical libraries, and R's, to one thread."""

import os

for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "SEPSET_THREADS"):
    os.environ.setdefault(_variable, "1")
