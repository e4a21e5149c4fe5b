/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/symbols/symbols.h"

/* Errand. A handle of the debug file; -ENOENT at once without symbols_use_debuginfod(). */
int debuginfod_fetch(const struct build_id *id);
