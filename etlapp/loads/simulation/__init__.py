"""Starting samples and simulations. The parts that run on a worker are in etlapp.loads.work."""
