from tfscan.cli.main import main

main()
