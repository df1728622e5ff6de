"""Services for testing pubhouse from outside, all on loopback. See docs/development.md."""

import os

# gRPC's fork handlers would stall each start of a child process. It reads this when imported.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
