/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/*
 * A file to import. The calling thread has the rights of the user who wrote it, and so do the
 * threads that it starts: open what the file names from those alone.
 */
struct import_source {
	int fd; /* a regular file; read it by offset */
	uint64_t size;
	size_t max_memory;	   /* -ENOSPC once the result would be larger */
	const char *home;	   /* that user's, or NULL */
	const atomic_bool *cancel; /* -EINTR soon after it is set */
	_Atomic unsigned *percent; /* progress, for status */
};
