from throttlewatch.cli.main import main

main()
