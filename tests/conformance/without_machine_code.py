#!/usr/bin/env python3
"""Runs a command in a process that may not make its memory executable, as under systemd's MemoryDenyWriteExecute."""

import ctypes
import os
import sys

PR_SET_MDWE, REFUSE_EXEC_GAIN = 65, 1

if ctypes.CDLL(None).prctl(PR_SET_MDWE, *map(ctypes.c_ulong, (REFUSE_EXEC_GAIN, 0, 0, 0))) != 0:
    sys.exit("skipped: this kernel cannot refuse executable memory")
os.execv(sys.argv[1], sys.argv[1:])
