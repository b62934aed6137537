"""The browser tool: play, inspect, label, find, learn and watch. It presents what `flows` does."""
