# Put your catalog here; `grantworker catalog show --example` prints one to start from.
# As it stands the Job refuses this file, and the workers consume nothing.
