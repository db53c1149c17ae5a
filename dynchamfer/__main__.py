from dynchamfer.cli.app import main

main()
