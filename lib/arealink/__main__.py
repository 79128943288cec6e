from arealink.cli import main

main()
