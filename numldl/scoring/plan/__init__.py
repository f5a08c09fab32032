"""From a call's arguments and requests to a plan that is ready to run."""
