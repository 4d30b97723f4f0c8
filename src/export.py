"""`python -m src.export`: the checkout's spelling of `losslab export`."""

from losslab.cli.main import main

if __name__ == "__main__":
    main("export")
