from edgecast.cli import main

main()
