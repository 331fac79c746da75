from tapd.cli import main

main()
