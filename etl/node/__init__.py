"""In the node agent, probes make one typed sample, and each output is a function of that sample."""
