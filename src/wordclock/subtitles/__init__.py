"""Words into cues that are easy to read, and the checks that say whether cues are."""
