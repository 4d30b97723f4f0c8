"""The commands: overrides in, checked jobs out, errors as messages. Imports no torch until it must."""
