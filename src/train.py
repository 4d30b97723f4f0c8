"""`python -m src.train`: the checkout's spelling of `losslab train`."""

from losslab.cli.main import main

if __name__ == "__main__":
    main("train")
