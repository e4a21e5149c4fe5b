/* SPDX-License-Identifier: MIT */
#include "collectors/scope/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/text.h"

DEFINE_CLEANUP(DIR *, closedir)

bool process_exists(pid_t pid)
{
	return tgkill(pid, pid, 0) == 0 || errno == EPERM;
}

bool process_has_name(pid_t pid, const char *name)
{
	char path[32], comm[COMM_BYTES];
	CLEANUP(close) int fd = -1;
	ssize_t len;

	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	len = fd < 0 ? -1 : read(fd, comm, sizeof(comm));
	return len > 0 && text_is((struct text){ comm, (size_t)len - 1 }, name);
}

static bool cgroup_lists(int directory, pid_t pid)
{
	CLEANUP(close) int fd = openat(directory, "cgroup.procs", O_RDONLY | O_CLOEXEC);
	CLEANUP(fclose) FILE *members = fd < 0 ? NULL : fdopen(fd, "r");
	char line[32];

	if (!members)
		return false;
	fd = -1;
	while (fgets(line, sizeof(line), members))
		if (strtol(line, NULL, 10) == pid)
			return true;
	return false;
}

/* /proc/PID/cgroup would give a path that depends on namespaces and on where it is mounted. */
static bool subtree_lists(int parent, const char *name, pid_t pid) // NOLINT(misc-no-recursion)
{
	CLEANUP(close) int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(closedir) DIR *directory = fd < 0 ? NULL : fdopendir(fd);

	if (!directory)
		return false;
	fd = -1;
	if (cgroup_lists(dirfd(directory), pid))
		return true;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (entry->d_type == DT_DIR && !streq(entry->d_name, ".") &&
		    !streq(entry->d_name, "..") &&
		    subtree_lists(dirfd(directory), entry->d_name, pid))
			return true;
	return false;
}

bool process_is_in_cgroup(pid_t pid, const char *directory)
{
	return subtree_lists(AT_FDCWD, directory, pid);
}

int cgroup_id_of(const char *directory, uint64_t *id)
{
	CLEANUP(close) int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statfs filesystem;
	struct stat status;

	if (fd < 0 || fstatfs(fd, &filesystem) < 0 || fstat(fd, &status) < 0)
		return -errno;
	if (filesystem.f_type != CGROUP2_SUPER_MAGIC)
		return -EMEDIUMTYPE;
	*id = status.st_ino;
	return 0;
}

bool cgroup_is_within(const char *directory, const char *ancestor)
{
	const char *rest = after_prefix(directory, ancestor);

	return rest && (*rest == '/' || !*rest);
}
