"""An HTCondor pool's machines and runs, as spans."""
