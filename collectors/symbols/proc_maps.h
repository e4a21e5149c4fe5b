/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/symbols/space.h"

/* Maps into space what the process has mapped for execution. -ESRCH if that is nothing. */
int proc_maps_read(struct space *space, pid_t pid, pid_t tid);
