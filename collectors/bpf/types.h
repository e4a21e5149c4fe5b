/* SPDX-License-Identifier: MIT */
#pragma once

#include <bpf/btf.h>

/*
 * libbpf goes through all of the kernel's types once for each type that a program names, which is a
 * third of the start. This writes BTF with only those, over what fd held. Pointers in it lose their
 * targets, and only struct cpumask keeps its id.
 */
int types_write_excerpt(const struct btf *program, int fd);
