"""This probe reads AWS Neuron devices, through the reports of neuron-monitor."""
