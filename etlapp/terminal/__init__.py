"""The commands for loads, requests and chains, and how they wait for workers."""
