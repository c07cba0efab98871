"""Sets a rig up and checks it: finding cameras, their roles and delays, and the service."""
