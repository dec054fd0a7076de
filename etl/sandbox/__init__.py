"""The sandbox is a local engine and a synthetic pool, for the demo, the tests and the benchmarks."""
