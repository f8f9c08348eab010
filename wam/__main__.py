from wam.cli.main import main

main()
