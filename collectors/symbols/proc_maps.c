/* SPDX-License-Identifier: MIT */
#include "collectors/symbols/proc_maps.h"

#include <dirent.h>
#include <sys/sysmacros.h>

#include "collectors/symbols/slurp.h"

#define THREADS_TRIED_MAX 16

DEFINE_CLEANUP(DIR *, closedir)

/* Reads a number and the one character that ends it. */
static uint64_t take_number(char **cursor, int base)
{
	uint64_t number = strtoull(*cursor, cursor, base);

	*cursor += **cursor != '\0';
	return number;
}

/* A line is "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH". False unless it is of code. */
static bool parse_line(char *line, struct mapping *mapping)
{
	unsigned major;
	unsigned minor;

	mapping->start = take_number(&line, 16);
	mapping->end = take_number(&line, 16);
	if (strnlen(line, 5) < 5 || line[2] != 'x')
		return false;
	line += 5;
	mapping->offset = take_number(&line, 16);
	major = take_number(&line, 16);
	minor = take_number(&line, 16);
	mapping->device = makedev(major, minor);
	mapping->inode = take_number(&line, 10);
	mapping->path = line + strspn(line, " ");
	return true;
}

static int read_thread(struct space *space, pid_t pid, pid_t tid)
{
	DEINIT(buffer_deinit) struct buffer text = {};
	int err = slurp_path(&text, "/proc/%d/task/%d/maps", pid, tid);
	char *cursor = text.bytes;
	bool any = false;

	if (err)
		return err == -ENOMEM ? err : -ESRCH;
	for (char *line; !err && (line = next_line(&cursor));) {
		struct mapping mapping = { .tid = tid };

		if (parse_line(line, &mapping)) {
			any = true;
			err = space_map(space, &mapping);
		}
	}
	return any ? err : -ESRCH;
}

int proc_maps_read(struct space *space, pid_t pid, pid_t tid)
{
	CLEANUP(closedir) DIR *threads = NULL;
	int err = read_thread(space, pid, tid ?: pid);
	const struct dirent *entry;
	char path[32];

	if (err != -ESRCH)
		return err;
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	threads = opendir(path);
	for (int tried = 0;
	     threads && err == -ESRCH && tried < THREADS_TRIED_MAX && (entry = readdir(threads));
	     tried++)
		if (entry->d_name[0] != '.')
			err = read_thread(space, pid, (pid_t)strtol(entry->d_name, NULL, 10));
	return err;
}
