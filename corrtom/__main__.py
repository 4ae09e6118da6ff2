import sys

from corrtom._cli.main import main

if __name__ == "__main__":
    sys.exit(main())
