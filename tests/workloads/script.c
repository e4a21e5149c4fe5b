/* SPDX-License-Identifier: MIT */
/*
 * Makes exactly the system calls that its arguments spell: see tests/mount/script.py. A step is
 * NUMBER ERRNO ARGUMENT... and a full stop. ERRNO is the error that the call must give, or -1 for
 * any outcome. After a fork the child takes the steps that remain.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEPS_MAX 65536

static long results[STEPS_MAX];
static int slots[64];
static _Alignas(4096) char data[16 << 20];

static void *allocate(size_t size)
{
	static _Alignas(16) char arena[16 << 20];
	static size_t used;

	size = (size + 15) & ~15UL;
	if (size > sizeof(arena) - used)
		abort();
	used += size;
	return arena + used - size;
}

static char *from_hex(const char *hex)
{
	size_t size = strlen(hex) / 2;
	char *bytes = allocate(size + 1);

	for (size_t i = 0; i < size; i++)
		bytes[i] = (char)strtol((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	return bytes;
}

static struct iovec *vector(size_t size)
{
	struct iovec *parts = allocate(2 * sizeof(*parts));

	parts[0] = (struct iovec){ data, size / 2 };
	parts[1] = (struct iovec){ data + size / 2, size - size / 2 };
	return parts;
}

/* Two messages of this size. The first also serves as a plain struct msghdr. */
static struct mmsghdr *messages(size_t size, size_t control_size)
{
	struct mmsghdr *pair = allocate(2 * sizeof(*pair));

	for (int i = 0; i < 2; i++)
		pair[i].msg_hdr = (struct msghdr){
			.msg_iov = vector(size),
			.msg_iovlen = 2,
			.msg_control = control_size ? allocate(control_size) : NULL,
			.msg_controllen = control_size,
		};
	return pair;
}

static long argument(const char *word)
{
	long number = strtol(word + 1, NULL, 10);

	switch (word[0]) {
	case 'n':
		return number;
	case 'r':
		return results[number];
	case 'x':
		return (long)from_hex(word + 1);
	case 'd':
		return (long)data;
	case 'o':
		return (long)&slots[number];
	case 'i':
		return slots[number];
	case 'v':
		return (long)vector(number);
	case 'm':
		return (long)messages(number, 0);
	case 'c':
		return (long)messages(number, CMSG_SPACE(sizeof(int)));
	default:
		abort();
	}
}

static int exit_status_of(pid_t child)
{
	int status;

	return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

int main(int argc, char **argv)
{
	for (int at = 1, step = 0; at + 2 < argc && step < STEPS_MAX; at++, step++) {
		long number = strtol(argv[at++], NULL, 10);
		long expected = strtol(argv[at++], NULL, 10);
		long a[6] = { 0 };

		for (int n = 0; n < 6 && strcmp(argv[at], ".") != 0; n++)
			a[n] = argument(argv[at++]);

		errno = 0;
		results[step] = syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
		if (expected >= 0 && errno != expected) {
			fprintf(stderr, "step %d, call %ld: %s\n", step, number, strerror(errno));
			return 1;
		}
		if (number == SYS_clone && results[step] > 0)
			return exit_status_of((pid_t)results[step]);
	}
	return 0;
}
