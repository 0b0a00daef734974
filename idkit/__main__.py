from idkit.cli import main

main()
