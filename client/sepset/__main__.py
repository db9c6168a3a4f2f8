from sepset.cli import main

main(prog_name="sepset")
