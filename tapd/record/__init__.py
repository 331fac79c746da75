"""The recorder: from teed bytes to stored turns."""
