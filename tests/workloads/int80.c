/* SPDX-License-Identifier: MIT */
/*
 * Calls the kernel by int $0x80, whose numbers and registers are those of i386. It needs no libc,
 * so it builds for either word size. As a 64-bit program it also makes one native call.
 */
enum {
	EXIT = 1,
	READ = 3,
	WRITE = 4,
	OPEN = 5,
	CLOSE = 6,
	ACCESS = 33,
	PREAD64 = 180,
};
enum {
	NATIVE_FSTAT = 5,
	RDWR_CREAT = 0102,
};

/* The kernel ignores the upper halves of the registers, and so must a tracer. */
#define NOISE (~0UL << 16 << 16)

static char buffer[256];

static long call(long number, long a, long b, long c)
{
	__asm__ volatile("int $0x80"
			 : "+a"(number)
			 : "b"(a | NOISE), "c"(b | NOISE), "d"(c | NOISE), "S"(0L), "D"(0L)
			 : "memory");
	return number;
}

__attribute__((force_align_arg_pointer)) void start(void)
{
	long fd = call(OPEN, (long)"f", RDWR_CREAT, 0644);

	call(WRITE, fd, (long)buffer, 7);
	call(PREAD64, fd, (long)buffer, 3);
	call(ACCESS, (long)"absent", 0, 0);
#ifdef __x86_64__
	long number = NATIVE_FSTAT;

	__asm__ volatile("syscall" : "+a"(number) : "D"(fd), "S"(buffer) : "rcx", "r11", "memory");
#endif
	call(CLOSE, fd, 0, 0);
	call(READ, fd, (long)buffer, 1);
	call(EXIT, 0, 0, 0);
}
