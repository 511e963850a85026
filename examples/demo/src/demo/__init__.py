"""An example of gpubuild. The build adds the module `demo.kernels`."""
