"""The figures that follow from the sums, the order of the lines, and the warnings."""
