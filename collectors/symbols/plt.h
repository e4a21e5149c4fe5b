/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/symbols/symtab.h"

/*
 * Adds to stubs a symbol for each entry of an x86-64 file's PLTs. functions is sorted, and names
 * the targets that a resolver picks.
 */
int plt_add_stubs(struct symtab *stubs, struct elf_file *file, const struct symtab *functions);
