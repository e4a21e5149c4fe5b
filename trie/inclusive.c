/* SPDX-License-Identifier: MIT */
#include "trie/inclusive.h"

struct links {
	uint32_t child;
	uint32_t sibling;
};

static uint32_t function_of(const struct trie *trie, uint32_t node)
{
	return node_at(trie, node).name ?: NAME_NONE;
}

/* A walk in depth, with the number of frames of each name that are open above it. */
static void keep_outermost(const struct trie *trie, const struct links *links, uint32_t *open,
			   bool *outermost)
{
	for (uint32_t node = links[NODE_ROOT].child; node != NODE_ROOT;) {
		outermost[node] = open[function_of(trie, node)]++ == 0;
		if (links[node].child) {
			node = links[node].child;
			continue;
		}
		for (; node != NODE_ROOT; node = node_at(trie, node).parent) {
			open[function_of(trie, node)]--;
			if (links[node].sibling) {
				node = links[node].sibling;
				break;
			}
		}
	}
}

static int find_outermost(struct inclusive *inclusive)
{
	const struct sheet *sheet = inclusive->sheet;
	CLEANUP(free) struct links *links = calloc(sheet->n_nodes, sizeof(*links));
	CLEANUP(free) uint32_t *open = calloc(sheet->n_names, sizeof(*open));
	bool *used = inclusive->outermost;

	if (!links || !open)
		return -ENOMEM;
	for (size_t i = 0; i < rows_count(&sheet->rows); i++)
		used[rows_key(&sheet->rows, i)[inclusive->column]] = true;
	for (uint32_t node = sheet->n_nodes - 1; node > NODE_ROOT; node--) {
		uint32_t parent = node_at(sheet->trie, node).parent;

		if (!used[node])
			continue;
		used[parent] |= parent != NODE_ROOT;
		links[node].sibling = links[parent].child;
		links[parent].child = node;
	}
	keep_outermost(sheet->trie, links, open, used);
	return 0;
}

int inclusive_init(struct inclusive *inclusive, const struct sheet *sheet, unsigned column)
{
	*inclusive = (struct inclusive){ sheet, column, calloc(sheet->n_nodes, sizeof(bool)) };
	if (!inclusive->outermost || find_outermost(inclusive) < 0)
		return -ENOMEM;
	inclusive->sums = malloc(sheet->n_nodes * sizeof(*inclusive->sums));
	return inclusive->sums ? 0 : -ENOMEM;
}

void inclusive_deinit(struct inclusive *inclusive)
{
	free(inclusive->outermost);
	free(inclusive->sums);
}

void inclusive_sum(struct inclusive *inclusive, unsigned metric)
{
	const struct sheet *sheet = inclusive->sheet;
	uint64_t *sums = inclusive->sums;

	memset(sums, 0, sheet->n_nodes * sizeof(*sums));
	for (size_t i = 0; i < rows_count(&sheet->rows); i++)
		sums[rows_key(&sheet->rows, i)[inclusive->column]] +=
			rows_value(&sheet->rows, i, metric);
	for (uint32_t node = sheet->n_nodes - 1; node > NODE_ROOT; node--) {
		uint32_t parent = node_at(sheet->trie, node).parent;

		if (parent != NODE_ROOT)
			sums[parent] += sums[node];
	}
}
