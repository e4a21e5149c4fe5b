/* SPDX-License-Identifier: MIT */
#include "collectors/import/pprof_prune.h"

#include "collectors/import/scan.h"
#include "trie/selection.h"

/* A selection, because that refuses the patterns that would take gigabytes to compile. */
static int add_filter(struct selection *selection, const char *filter, struct text pattern)
{
	DEINIT(buffer_deinit) struct buffer name = {};

	buffer_printf(&name, "%s~^(%.*s)$", filter, (int)pattern.len, pattern.bytes);
	buffer_string(&name);
	return name.err ? name.err : selection_add(selection, name.bytes, NULL);
}

/* pprof matches a name without its arguments. */
static struct text bare_name(struct text name)
{
	for (size_t at = 0; at < name.len; at++) {
		struct text rest = { name.bytes + at, name.len - at };

		if (starts_with(rest, "operator()"))
			at += strlen("operator(");
		else if (rest.bytes[0] == '(' && !starts_with(rest, "(anonymous namespace)"))
			name.len = at;
	}
	return name;
}

int prune_mark(struct pprof_index *index, struct profile *profile)
{
	CLEANUP(selection_destroy) struct selection *selection = selection_create();
	struct text drop = pprof_string(index, index->drop_frames);
	struct text keep = pprof_string(index, index->keep_frames);
	int err = selection ? add_filter(selection, "snapshot", drop) : -ENOMEM;

	if (!err && keep.len)
		err = add_filter(selection, "not-snapshot", keep);
	if (err == -ENOMEM)
		return err;
	if (err)
		return profile_note(
			profile,
			"The file asks to drop frames by a pattern that is too large or not POSIX, so all were kept.");
	for (size_t i = 0; i < index->function_ids.count; i++) {
		struct text name = bare_name(pprof_string(index, index->functions[i].name));

		index->functions[i].dropped = name.len && selection_matches_word(selection, name);
	}
	return 0;
}

size_t prune_count(const struct pprof_index *index, const uint32_t *lines, size_t count)
{
	bool below_kept = false;

	for (; count; count--) {
		uint64_t function = index->lines[lines[count - 1]].function;
		bool dropped = function != ID_MISSING && index->functions[function].dropped;

		if (dropped && below_kept)
			break;
		below_kept |= !dropped;
	}
	return count;
}
