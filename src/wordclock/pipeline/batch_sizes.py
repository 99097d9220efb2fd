"""How large the next batch is to be."""

from math import ceil

# The GPU idles until the first batch is ready, and nothing overlaps the Python of the last. So both are
# small, but no smaller than this, since any batch costs the host about 0.1 s. It was timed on an H100.
SMALL_BATCH = 1 / 4  # of a full one
# On a CPU, each step of a search reads all the weights, which costs as much as three or four windows do.
LONGEST_LAST_BATCH = 3 / 2  # of a full one


def stretched_size(full: int, left: float) -> int:
    """Return the size where one batch runs at a time. The last few tasks join the batch before them."""
    longest = int(full * LONGEST_LAST_BATCH)
    return longest if left <= longest else full


def next_batch_size(full: int, out: int, fresh: float, retries: int) -> int:
    """Return the size where several run at once, given the tasks that are `out` and those yet to come.

    Retries are short, so they ride along. At the end a few wait for those that other batches may bring,
    and many go as two batches, so that one's Python runs while the other waits for the GPU.
    """
    small = ceil(full * SMALL_BATCH)
    if retries and fresh < 1:
        if out:
            return full if retries >= small else 0
        return min(max(ceil(retries / 2), 2 * small), full)
    size = min(max(2 * out, small), full)
    if fresh < size + small:
        size = ceil(fresh - small) if fresh > 2 * small else full
    return min(size + retries, full)
