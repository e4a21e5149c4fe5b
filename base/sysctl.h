/* SPDX-License-Identifier: MIT */
#pragma once

/* The number in a file below /proc/sys, as "kernel/pid_max", or fallback. */
long sysctl_number(const char *name, long fallback);
