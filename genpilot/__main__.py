from genpilot.cli import main

main()
