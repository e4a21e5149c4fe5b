/* SPDX-License-Identifier: MIT */
#pragma once

#include <bpf/btf.h>

#include "base/buffer.h"

/*
 * libbpf goes through all of the kernel's types once for each type that a program names, which is
 * slow. This makes BTF with only those types. Pointers in it lose their targets, and only the types
 * of KERNEL_CAST() keep their ids.
 *
 * It reads the raw BTF in place: having libbpf copy and parse it would give back half the gain.
 * -EPROTO if that is damaged, or has a kind of type that is newer than this code.
 */
int types_excerpt(struct text kernel, const struct btf *program, struct buffer *out);
