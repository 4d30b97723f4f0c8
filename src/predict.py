"""`python -m src.predict`: the checkout's spelling of `losslab predict`."""

from losslab.cli.main import main

if __name__ == "__main__":
    main("predict")
