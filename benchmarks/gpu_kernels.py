"""The Triton kernels beside openai-whisper's, on a GPU: from a matrix on the device to a usable result."""

import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from whisper import timing as peer

from wordclock.backends.gpu.kernels.dtw import dtw_batch
from wordclock.backends.gpu.kernels.median import median_filter_batch

TOKENS, FRAMES, HEADS, WIDTH = 100, 1500, 6, 7


def milliseconds(work: Callable[[], object]) -> float:
    """Return the median time of 30 calls, each waited for."""
    times = []
    for _ in range(33):
        began = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times[3:])


def compare(title: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    own, other = milliseconds(ours), milliseconds(theirs)
    print(f"| {title} | {own:.3f} | {other:.3f} | {other / own:.1f}x |", flush=True)


def compare_warping(count: int) -> None:
    costs = torch.randn(count, TOKENS, FRAMES, device="cuda")
    rows, frames = (torch.full((count,), size, device="cuda") for size in (TOKENS, FRAMES))
    path_rows, path_frames = peer.dtw_cpu(costs[0].double().cpu().numpy())
    entries = path_frames[np.searchsorted(path_rows, np.arange(TOKENS))]
    np.testing.assert_array_equal(dtw_batch(costs, rows, frames)[0].cpu(), entries)
    compare(
        f"DTW with backtrace, {count} x {TOKENS} x {FRAMES}",
        lambda: dtw_batch(costs, rows, frames).cpu(),
        lambda: [peer.dtw_cuda(matrix) for matrix in costs],
    )


def compare_median() -> None:
    from whisper.triton_ops import median_filter_cuda

    x, frames = torch.randn(1, HEADS, TOKENS, FRAMES, device="cuda"), torch.tensor([FRAMES], device="cuda")
    rows = x.flatten(1, 2)

    def theirs() -> torch.Tensor:
        # Called directly, because its wrapper would fall back to sorting with only a warning.
        return median_filter_cuda(
            torch.nn.functional.pad(x, (WIDTH // 2, WIDTH // 2, 0, 0), "reflect"), WIDTH
        )

    torch.testing.assert_close(
        median_filter_batch(rows, frames, WIDTH), theirs().flatten(1, 2), rtol=0, atol=0
    )
    title = f"median filter of width {WIDTH}, {HEADS} x {TOKENS} x {FRAMES}"
    compare(title, lambda: median_filter_batch(rows, frames, WIDTH), theirs)


if __name__ == "__main__":
    torch.manual_seed(0)
    print(f"| {torch.cuda.get_device_name()} | wordclock, ms | openai-whisper, ms | ratio |")
    print("| --- | --- | --- | --- |")
    compare_warping(1)
    compare_warping(64)
    compare_median()
