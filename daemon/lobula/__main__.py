from lobula.cli.main import main

main()
