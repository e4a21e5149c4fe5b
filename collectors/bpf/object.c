/* SPDX-License-Identifier: MIT */
#include "collectors/bpf/object.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "collectors/bpf/types.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define LOAD_DESCRIPTORS 24
#define READ_BYTES 65536

__attribute__((format(printf, 2, 0))) static int print_all(enum libbpf_print_level level,
							   const char *format, va_list arguments)
{
	return level == LIBBPF_DEBUG && !strstr(format, "LOAD LOG")
		       ? 0
		       : vfprintf(stderr, format, arguments);
}

/* Holds the excerpt of the kernel's types for the object that is being loaded. */
static struct {
	pthread_mutex_t lock;
	int fd;
	char path[32];
	struct bpf_object_open_opts options;
} excerpt = { PTHREAD_MUTEX_INITIALIZER, -1, "", { .sz = sizeof(excerpt.options) } };

bool object_debugging(const char *word)
{
	const char *debug = getenv("IORFS_DEBUG");

	return debug && strstr(debug, word);
}

static void prepare_libbpf(void)
{
	libbpf_set_print(object_debugging("bpf") ? print_all : NULL);
	excerpt.fd = memfd_create("kernel types", MFD_CLOEXEC);
	snprintf(excerpt.path, sizeof(excerpt.path), "/proc/self/fd/%d", excerpt.fd);
	if (object_debugging("bpf-stats"))
		excerpt.options.kernel_log_level = 4;
	if (access(excerpt.path, R_OK) == 0)
		excerpt.options.btf_custom_path = excerpt.path;
}

const struct bpf_object_open_opts *object_options(void)
{
	return &excerpt.options;
}

static bool capable(unsigned capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	return syscall(SYS_capget, &header, sets) == 0 &&
	       (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

/* libbpf takes a probe that finds no descriptor for a missing feature, and remembers that. */
static int check_descriptors(void)
{
	int fds[LOAD_DESCRIPTORS], err = 0;
	size_t count = 0;

	while (count < LOAD_DESCRIPTORS && (fds[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
		count++;
	if (count < LOAD_DESCRIPTORS)
		err = -errno;
	while (count)
		close(fds[--count]);
	return err;
}

int object_prepare(struct why *why)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int err;

	if (!capable(CAP_SYS_ADMIN) && !(capable(CAP_BPF) && capable(CAP_PERFMON)))
		return explain(
			why, -EPERM,
			"tracing needs root: use sudo, or --collect none to read imported profiles only");
	if (access(BTF_PATH, R_OK) < 0)
		return explain(why, -EOPNOTSUPP,
			       "this kernel has no BTF (" BTF_PATH
			       "): mount /sys, or boot one built with CONFIG_DEBUG_INFO_BTF=y");
	err = check_descriptors();
	if (err)
		return object_explain(err, "load the BPF programs", why);
	pthread_once(&once, prepare_libbpf);
	return 0;
}

int object_explain(int err, const char *action, struct why *why)
{
	switch (-err) {
	case EPERM:
		return explain(
			why, err,
			"not permitted to %s: run as the host's root, outside user namespaces, seccomp filters and kernel lockdown",
			action);
	case EACCES: /* from a security module, and from the verifier too */
		return explain(
			why, -EOPNOTSUPP,
			"the kernel refused to %s: allow BPF in the SELinux or AppArmor policy, and use Linux 6.1 or later; IORFS_DEBUG=bpf shows details",
			action);
	case EAGAIN: /* libbpf tries five times */
		return explain(why, err, "signals kept interrupting the attempt to %s: try again",
			       action);
	case ENOMEM:
		return explain(why, err, "no memory to %s: free some, or raise the cgroup's limit",
			       action);
	case EMFILE:
	case ENFILE:
		return explain(why, err, "no descriptors left to %s: raise ulimit -n", action);
	default:
		return explain(
			why, -EOPNOTSUPP,
			"this kernel cannot %s (%s): use Linux 6.1 or later with CONFIG_BPF_EVENTS and CONFIG_FTRACE_SYSCALLS; IORFS_DEBUG=bpf shows details",
			action, strerror(-err));
	}
}

/* Appends all that is left to read. */
static int read_all(int fd, struct buffer *out)
{
	for (;;) {
		char *room = buffer_reserve(out, READ_BYTES);
		ssize_t got;

		if (!room)
			return out->err;
		got = read(fd, room, READ_BYTES);
		if (got == 0)
			return 0;
		if (got > 0)
			out->len += (size_t)got;
		else if (errno != EAGAIN && errno != EINTR)
			return -errno;
	}
}

/* If it cannot be cut down, libbpf gets the whole of it. */
static int write_excerpt_of(struct text kernel, const struct btf *program)
{
	DEINIT(buffer_deinit) struct buffer cut = {};
	struct text types = types_excerpt(kernel, program, &cut) == 0 ? buffer_text(&cut) : kernel;

	if (pwrite(excerpt.fd, types.bytes, types.len, 0) != (ssize_t)types.len ||
	    ftruncate(excerpt.fd, (off_t)types.len) < 0)
		return -ENOMEM;
	return 0;
}

static int write_excerpt(const struct btf *program)
{
	CLEANUP(close) int fd = open(BTF_PATH, O_RDONLY | O_CLOEXEC);
	DEINIT(buffer_deinit) struct buffer copy = {};
	struct stat status;
	void *mapped;
	int err;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -errno;
	/* Since Linux 6.16. */
	mapped = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (mapped == MAP_FAILED) {
		err = read_all(fd, &copy);
		return err ? err : write_excerpt_of(buffer_text(&copy), program);
	}
	err = write_excerpt_of((struct text){ mapped, (size_t)status.st_size }, program);
	munmap(mapped, (size_t)status.st_size);
	return err;
}

int object_load(struct bpf_object_skeleton *skeleton, struct why *why)
{
	GUARD(&excerpt.lock);
	int err = 0;

	if (excerpt.options.btf_custom_path)
		err = write_excerpt(bpf_object__btf(*skeleton->obj));
	if (!err)
		err = bpf_object__load_skeleton(skeleton);
	return err ? object_explain(err, "load the BPF programs", why) : 0;
}

int object_attach(struct bpf_object_skeleton *skeleton, struct why *why)
{
	int err = bpf_object__attach_skeleton(skeleton);

	return err ? object_explain(err, "attach the BPF programs", why) : 0;
}

int object_share_maps(struct bpf_object *to, const struct bpf_object *from, struct why *why)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, to)
	{
		const struct bpf_map *shared;
		int err;

		if (bpf_map__is_internal(map))
			continue;
		shared = bpf_object__find_map_by_name(from, bpf_map__name(map));
		err = shared ? bpf_map__reuse_fd(map, bpf_map__fd(shared)) : 0;
		if (err)
			return object_explain(err, "share a BPF map", why);
	}
	return 0;
}

uint64_t object_misses(const struct bpf_object *object)
{
	struct bpf_program *program;
	uint64_t misses = 0;

	bpf_object__for_each_program(program, object)
	{
		struct bpf_prog_info info = {};
		uint32_t size = sizeof(info);
		int fd = bpf_program__fd(program);

		if (fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &size) == 0)
			misses += info.recursion_misses;
	}
	return misses;
}

int object_iterate(const struct bpf_link *iterator, struct buffer *out)
{
	CLEANUP(close) int fd = bpf_iter_create(bpf_link__fd(iterator));

	return fd < 0 ? fd : read_all(fd, out);
}
