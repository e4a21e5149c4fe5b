/* SPDX-License-Identifier: MIT */
#include "collectors/bpf/types.h"

#include <errno.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/text.h"

DEFINE_CLEANUP(struct btf *, btf__free)

struct excerpt {
	const struct btf *kernel;
	struct btf *types;
	int *new_ids; /* by the kernel's id; 0 until it is copied */
};

static int copy_type(struct excerpt *excerpt, __u32 id, __u32 wanted_id);

/* Replaces the kernel's id in the nth reference of a type that was just copied. */
static int copy_reference(struct excerpt *excerpt, const struct btf_type *from, int to, __u16 nth)
{
	__u32 old = btf_is_array(from) ? btf_array(from)->type : btf_members(from)[nth].type;
	int id = copy_type(excerpt, old, 0);
	const struct btf_type *copy = btf__type_by_id(excerpt->types, (__u32)to);

	if (id < 0)
		return id;
	if (btf_is_array(copy))
		*btf_array(copy) = (struct btf_array){ (__u32)id, 0, btf_array(copy)->nelems };
	else
		btf_members(copy)[nth].type = (__u32)id;
	return 0;
}

/* With what it holds by value, and without typedefs and qualifiers. Its new id. */
static int copy_type(struct excerpt *excerpt, __u32 id, __u32 wanted_id)
{
	const struct btf_type *type = btf__type_by_id(excerpt->kernel, id);
	int copy, err = 0;
	__u16 references;

	while (btf_is_mod(type) || btf_is_typedef(type))
		type = btf__type_by_id(excerpt->kernel, id = type->type);
	if (!id || excerpt->new_ids[id])
		return excerpt->new_ids[id];
	while (err >= 0 && btf__type_cnt(excerpt->types) < wanted_id)
		err = btf__add_ptr(excerpt->types, 0);
	if (err < 0)
		return err;
	copy = btf_is_ptr(type) ? btf__add_ptr(excerpt->types, 0)
				: btf__add_type(excerpt->types, excerpt->kernel, type);
	if (copy < 0)
		return copy;
	excerpt->new_ids[id] = copy;
	references = btf_is_composite(type) ? btf_vlen(type) : btf_is_array(type);
	for (__u16 nth = 0; err >= 0 && nth < references; nth++)
		err = copy_reference(excerpt, type, copy, nth);
	return err < 0 ? err : copy;
}

static bool is_named_type(const struct btf_type *type)
{
	return type->name_off && (btf_is_composite(type) || btf_is_any_enum(type));
}

static int compare_names(const void *a, const void *b)
{
	return text_compare(*(const struct text *)a, *(const struct text *)b);
}

static int copy_named(struct excerpt *excerpt, const struct btf *program)
{
	CLEANUP(free) struct text *names = calloc(btf__type_cnt(program), sizeof(*names));
	size_t count = 0;
	int err = 0;

	if (!names)
		return -ENOMEM;
	for (__u32 id = 1; id < btf__type_cnt(program); id++) {
		const struct btf_type *type = btf__type_by_id(program, id);
		const char *name = btf__name_by_offset(program, type->name_off);
		const char *flavour = strstr(name, "___");

		if (!is_named_type(type))
			continue;
		names[count++] =
			(struct text){ name, flavour ? (size_t)(flavour - name) : strlen(name) };
	}
	qsort(names, count, sizeof(*names), compare_names);
	for (__u32 id = 1, end = btf__type_cnt(excerpt->kernel); err >= 0 && id < end; id++) {
		const struct btf_type *type = btf__type_by_id(excerpt->kernel, id);
		struct text name;

		if (!is_named_type(type))
			continue;
		name = text_of(btf__name_by_offset(excerpt->kernel, type->name_off));
		if (bsearch(&name, names, count, sizeof(*names), compare_names))
			err = copy_type(excerpt, id, 0);
	}
	return MIN(err, 0);
}

int types_write_excerpt(const struct btf *program, int fd)
{
	CLEANUP(btf__free) struct btf *kernel = btf__load_vmlinux_btf();
	CLEANUP(btf__free) struct btf *types = kernel ? btf__new_empty() : NULL;
	CLEANUP(free) int *new_ids = types ? calloc(btf__type_cnt(kernel), sizeof(int)) : NULL;
	struct excerpt excerpt = { kernel, types, new_ids };
	const void *bytes;
	__u32 size;
	int result;

	if (!new_ids)
		return -errno;
	result = btf__find_by_name_kind(kernel, "cpumask", BTF_KIND_STRUCT);
	if (result > 0)
		result = copy_type(&excerpt, (__u32)result, (__u32)result);
	if (result > 0)
		result = copy_named(&excerpt, program);
	if (result < 0)
		return result;
	bytes = btf__raw_data(types, &size);
	if (!bytes || pwrite(fd, bytes, size, 0) != (ssize_t)size || ftruncate(fd, size) < 0)
		return -ENOMEM;
	return 0;
}
