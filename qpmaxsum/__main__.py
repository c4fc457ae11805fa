from qpmaxsum.cli.main import main

main(prog_name="qpmaxsum")
