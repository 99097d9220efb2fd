"""The precise aligner: G2P, an acoustic model and a Viterbi search."""
