/* SPDX-License-Identifier: MIT */
#pragma once

#include "trie/schema.h"

#define IDLINGS_MAX 2
#define TOPICS_MAX 8
#define TOPIC_METRICS_MAX 4
#define READINGS_MAX 4

/* Which rows of a profile: SLICE_IDLE + n holds those of the nth idling that no earlier one took.
 */
enum slice {
	SLICE_ALL,
	SLICE_WORK,
	SLICE_IDLE,
	SLICES = SLICE_IDLE + IDLINGS_MAX
};

/* One table. It is left out where the profile lacks its fields, or has no such rows. */
struct topic {
	const char *title;
	const char *fields;
	enum slice slice;
	unsigned rows_max; /* in summary.txt */
	bool leading;	   /* it shows also in the summary of the directory above */
	bool percentiles;
	/* The first ranks. With none, the main metric does and the next few follow it. */
	const char *metrics[TOPIC_METRICS_MAX];
};

/* A file worth reading next. A path that ends in '/' goes on with the main metric's top table. */
struct reading {
	enum slice slice;
	const char *path;
	const char *purpose;
};

/* What summary.txt and index.html tell of one kind of profile. Each list ends at its first NULL. */
struct outline {
	const char *title;		  /* NULL for the schema's name */
	const char *fields;		  /* a profile is of this kind if it has all of these, */
	const char *metric;		  /* and this */
	const char *idlings[IDLINGS_MAX]; /* filters for waits that hold no work up */
	struct topic topics[TOPICS_MAX];
	struct reading readings[READINGS_MAX];
};

/* By its fields and not its name, so that imports and sums read as live profiles do. Never NULL. */
const struct outline *outline_for(const struct schema *schema);
