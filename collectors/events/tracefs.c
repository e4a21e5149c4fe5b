/* SPDX-License-Identifier: MIT */
#include "collectors/events/tracefs.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include "collectors/perf/tracepoint.h"

#define USUAL_PLACE "/sys/kernel/tracing"
#define READ_BYTES 4096

static int mount_privately(void)
{
	CLEANUP(close) int context = fsopen("tracefs", FSOPEN_CLOEXEC);
	int root;

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -errno;
	root = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
	return root < 0 ? -errno : root;
}

int tracefs_open(struct why *why)
{
	CLEANUP(close) int fd = open(USUAL_PLACE, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statfs status;
	int root;

	if (fd >= 0 && fstatfs(fd, &status) == 0 && status.f_type == TRACEFS_MAGIC)
		return TAKE_FD(fd);
	root = mount_privately();
	if (root < 0)
		return explain(
			why, root == -ENODEV ? -EOPNOTSUPP : root,
			"cannot mount a tracefs (%s): run iorfs as root, or mount one on " USUAL_PLACE,
			strerror(-root));
	return root;
}

static int read_whole(int directory, const char *path, struct buffer *out)
{
	CLEANUP(close) int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	ssize_t got = 1;

	if (fd < 0)
		return -errno;
	for (out->len = 0; got > 0; out->len += (size_t)got) {
		char *room = buffer_reserve(out, READ_BYTES);

		if (!room)
			return -ENOMEM;
		got = read(fd, room, READ_BYTES);
		if (got < 0)
			return -errno;
	}
	return 0;
}

int tracefs_describe(int tracefs, const char *name, struct event_spec *spec, struct buffer *format,
		     struct why *why)
{
	const char *colon = strchrnul(name, ':');
	char path[PATH_MAX];
	uint64_t id;
	int err;

	snprintf(path, sizeof(path), "events/%.*s/%s/format", (int)(colon - name), name,
		 colon + !!*colon);
	err = read_whole(tracefs, path, format);
	if (err == -ENOENT)
		return explain(why, -EOPNOTSUPP,
			       "this kernel has no tracepoint %s: use one that has", name);
	if (!err)
		err = tracepoint_id(buffer_text(format), &id);
	if (err)
		return explain(why, err, "cannot read %s in tracefs: %s", path, strerror(-err));
	*spec = (struct event_spec){
		.name = name,
		.attr = { .type = PERF_TYPE_TRACEPOINT,
			  .config = id,
			  .sample_period = 1,
			  .sample_type = PERF_SAMPLE_RAW },
	};
	return 0;
}
