from wearcam.cli import main

main(prog_name="wearcam")
