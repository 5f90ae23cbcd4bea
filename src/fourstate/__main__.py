from fourstate.cli import main

main()
