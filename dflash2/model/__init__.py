"""The drafter's network, the adapter round a target, and the devices that they run on."""
