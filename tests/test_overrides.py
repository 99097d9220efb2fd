import gc
import sys

from wordclock.overrides import no_garbage, quick_thread_switches


def test_a_programs_own_settings_outlast_a_first_import():
    interval = sys.getswitchinterval()
    gc.freeze()
    try:
        with no_garbage(), quick_thread_switches():
            assert not gc.isenabled() and sys.getswitchinterval() < interval
        assert gc.isenabled() and gc.get_freeze_count() and sys.getswitchinterval() == interval
    finally:
        gc.unfreeze()
