"""`python -m src.report`: the checkout's spelling of `losslab report`."""

from losslab.cli.main import main

if __name__ == "__main__":
    main("report")
