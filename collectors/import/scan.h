/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/text.h"

static inline bool starts_with(struct text text, const char *prefix)
{
	size_t len = strlen(prefix);

	return text.len >= len && memcmp(text.bytes, prefix, len) == 0;
}

/* As strsep(): takes a piece off rest, whose bytes are NULL once the last piece has gone. */
static inline struct text take_until(struct text *rest, char separator)
{
	const char *end = rest->len ? memchr(rest->bytes, separator, rest->len) : NULL;
	struct text piece = { rest->bytes, end ? (size_t)(end - rest->bytes) : rest->len };

	*rest = end ? (struct text){ end + 1, rest->len - piece.len - 1 } : (struct text){};
	return piece;
}
