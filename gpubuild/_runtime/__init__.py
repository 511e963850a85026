"""Loading compiled modules and launching their kernels. Nothing here imports the compiler."""
