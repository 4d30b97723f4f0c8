"""`python -m src.eval`: the checkout's spelling of `losslab eval`."""

from losslab.cli.main import main

if __name__ == "__main__":
    main("eval")
