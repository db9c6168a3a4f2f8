import gc

from sepset.cli import main


def run() -> None:
    try:
        main(prog_name="sepset")
    finally:
        # Or Python spends a tenth of a second on its way out, collecting numba's and SciPy's objects.
        gc.freeze()


if __name__ == "__main__":
    run()
