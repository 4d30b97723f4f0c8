# For a linear head on a table, L2 as strong as the number of rows calls for. Otherwise none.
l1: 0.0
l2: auto
