"""The benchmark harness, shared by `tapd bench` and the scripts in bench/."""
