/* SPDX-License-Identifier: MIT */
#include "trie/fold.h"

#include <math.h>

#include "base/array.h"
#include "trie/graft.h"

#define SEARCH_STEPS_MAX 16

/* Weights are not negative, so their bits compare as they do. */
union weight {
	float value;
	uint32_t bits;
};

enum mark {
	MARK_COLUMN = COLUMNS_MAX - 1,
	MARK_ASKED = 1 << 3, /* whether its task has gone */
	MARK_GONE = 1 << 4,
	MARK_KEPT = 1 << 5,
	MARK_HAS_OTHER = 1 << 6,
};

struct size {
	size_t nodes;
	size_t names;
	size_t rows;
	size_t memory;
};

struct fold {
	const struct sheet *sheet;
	const struct trie *trie;
	uint32_t n_nodes;
	union weight *weights; /* by node; 0 for one that goes in any case */
	uint8_t *marks;	       /* by node */
	uint32_t *homes;       /* by node: where its rows go */
	uint8_t *bits;	       /* to count names and rows with */
	size_t n_bits;
};

static void fold_deinit(struct fold *fold)
{
	free(fold->weights);
	free(fold->marks);
	free(fold->homes);
	free(fold->bits);
}

static void weigh(struct fold *fold)
{
	const struct rows *rows = &fold->sheet->rows;
	float scales[METRICS_MAX];
	struct row row;

	for (unsigned m = 0; m < rows->n_metrics; m++)
		scales[m] = rows->totals[m] ? 1 / (float)rows->totals[m] : 0;
	for (size_t i = 0; i < rows_count(rows); i++) {
		float weight = 0;

		rows_get(rows, i, &row);
		for (unsigned m = 0; m < rows->n_metrics; m++)
			weight += (float)row.values[m] * scales[m];
		for (unsigned c = 0; c < rows->n_columns; c++) {
			fold->weights[row.key[c]].value += weight;
			fold->marks[row.key[c]] = c;
		}
	}
	for (uint32_t node = fold->n_nodes - 1; node > NODE_ROOT; node--) {
		uint32_t parent = node_at(fold->trie, node).parent;

		if (!fold->weights[node].bits)
			continue;
		fold->weights[parent].value += fold->weights[node].value;
		fold->marks[parent] = fold->marks[node];
	}
}

static void mark_gone_tasks(struct fold *fold, unsigned column, const bool *is_task_id,
			    task_gone_fn *gone)
{
	const struct rows *rows = &fold->sheet->rows;

	for (size_t i = 0; i < rows_count(rows); i++) {
		uint32_t node = rows_key(rows, i)[column];
		uint32_t level = fold->marks[node] & MARK_ASKED ? 0 : trie_depth(fold->trie, node);

		while (level-- && !(fold->marks[node] & MARK_ASKED)) {
			struct node at = node_at(fold->trie, node);

			fold->marks[node] |= MARK_ASKED;
			if (level < FIELDS_MAX && is_task_id[level] && at.name >= NAMES_BUILT_IN &&
			    gone(name_at(fold->trie, at.name)))
				fold->marks[node] |= MARK_GONE;
			node = at.parent;
		}
	}
}

static void drop_gone_tasks(struct fold *fold, task_gone_fn *gone)
{
	const struct schema *schema = fold->sheet->schema;

	for (unsigned column = 0; column < fold->sheet->rows.n_columns; column++) {
		bool is_task_id[FIELDS_MAX] = {}, any = false;

		for (unsigned f = 0; f < schema->n_fields; f++)
			if (schema->fields[f].column == column &&
			    schema->fields[f].kind == FIELD_TASK_ID)
				any = is_task_id[schema_level(schema, f)] = true;
		if (any)
			mark_gone_tasks(fold, column, is_task_id, gone);
	}
	for (uint32_t node = NODES_BUILT_IN; node < fold->n_nodes; node++) {
		fold->marks[node] |= fold->marks[node_at(fold->trie, node).parent] & MARK_GONE;
		if (fold->marks[node] & MARK_GONE)
			fold->weights[node].bits = 0;
	}
}

/* A column keeps the nodes above a weight, and the oldest few of just that weight. */
struct cut {
	uint32_t bits;
	uint32_t ties;
};

/* A radix select of the weight of each column's nth heaviest node. */
static void find_cuts(const struct fold *fold, uint32_t nth, struct cut *cuts)
{
	for (unsigned c = 0; c < COLUMNS_MAX; c++)
		cuts[c] = (struct cut){ 0, nth };
	for (int shift = 24; shift >= 0; shift -= 8) {
		uint32_t counts[COLUMNS_MAX][256] = {};

		for (uint32_t node = NODES_BUILT_IN; node < fold->n_nodes; node++) {
			unsigned c = fold->marks[node] & MARK_COLUMN;
			uint32_t digit = (fold->weights[node].bits ^ cuts[c].bits) >> shift;

			if (digit < 256)
				counts[c][digit]++;
		}
		for (unsigned c = 0; c < COLUMNS_MAX; c++) {
			uint32_t digit = 255;

			while (digit && counts[c][digit] < cuts[c].ties)
				cuts[c].ties -= counts[c][digit--];
			cuts[c].bits |= digit << shift;
		}
	}
}

static bool set_bit(uint8_t *bits, size_t position)
{
	bool was_clear = !(bits[position / 8] >> position % 8 & 1);

	bits[position / 8] |= 1U << position % 8;
	return was_clear;
}

/* Marks what stays. Until the fold is made, n_nodes + n stands for the FRAME_OTHER below n. */
static void choose_nodes(struct fold *fold, uint32_t per_column, struct size *size)
{
	struct cut cuts[COLUMNS_MAX];
	size_t name_bytes = 0;

	find_cuts(fold, per_column, cuts);
	memset(fold->bits, 0, fold->n_bits / 8);
	for (uint32_t node = 0; node < fold->n_nodes; node++) {
		struct node at = node_at(fold->trie, node);
		uint8_t *mark = &fold->marks[node], *above = &fold->marks[at.parent];
		struct cut *cut = &cuts[*mark & MARK_COLUMN];
		uint32_t bits = fold->weights[node].bits;
		bool heavy = bits > cut->bits || (bits && bits == cut->bits && cut->ties);

		*mark &= ~(MARK_KEPT | MARK_HAS_OTHER);
		if (node < NODES_BUILT_IN || (heavy && (*above & MARK_KEPT))) {
			cut->ties -= heavy && bits == cut->bits;
			*mark |= MARK_KEPT;
			fold->homes[node] =
				at.name == NAME_OTHER ? fold->n_nodes + at.parent : node;
			size->nodes++;
			if (set_bit(fold->bits, at.name)) {
				size->names++;
				name_bytes += name_at(fold->trie, at.name).len;
			}
		} else if (*above & MARK_KEPT) {
			fold->homes[node] = fold->n_nodes + at.parent;
			size->nodes += !(*above & MARK_HAS_OTHER);
			*above |= MARK_HAS_OTHER;
		} else {
			fold->homes[node] = fold->homes[at.parent];
		}
	}
	size->memory = trie_memory_for(size->nodes, size->names, name_bytes);
}

/* How many rows stay apart, by linear counting: a bit for each row where an index takes 32. */
static size_t estimate_rows(struct fold *fold)
{
	const struct rows *rows = &fold->sheet->rows;
	double n_bits = (double)fold->n_bits;
	uint32_t key[COLUMNS_MAX];
	size_t set = 0;

	memset(fold->bits, 0, fold->n_bits / 8);
	for (size_t i = 0; i < rows_count(rows); i++) {
		for (unsigned c = 0; c < rows->n_columns; c++)
			key[c] = fold->homes[rows_key(rows, i)[c]];
		set += set_bit(fold->bits, rows_hash(rows, key) & (fold->n_bits - 1));
	}
	return (size_t)(-n_bits * log1p(-(double)set / n_bits));
}

static struct size try_keeping(struct fold *fold, uint32_t per_column)
{
	const struct rows *rows = &fold->sheet->rows;
	struct size size = {};

	choose_nodes(fold, per_column, &size);
	size.rows = estimate_rows(fold);
	size.memory += index_memory_for(size.rows) +
		       size.rows * (rows->chunk_memory / MAX(rows_count(rows), 1) + 1);
	return size;
}

/* Leaves the marks of a choice that comes close to target from below. */
static struct size choose(struct fold *fold, size_t target)
{
	uint32_t low = 0, high = fold->n_nodes, tried = high;
	struct size size = try_keeping(fold, tried);
	size_t low_memory = trie_memory_for(1, 1, 0), high_memory = size.memory;

	if (size.memory <= target)
		return size;
	for (int step = 0; step < SEARCH_STEPS_MAX && high - low > 1 && low_memory < target;
	     step++) {
		/* Memory is often linear in the nodes; where it is not, halving the ratio is sure.
		 */
		double share = (0.98 * (double)target - (double)low_memory) /
			       (double)(high_memory - low_memory);
		double guess = step < 2 ? low + share * (high - low) : sqrt((low + 1.0) * high);

		tried = (uint32_t)MIN(MAX(guess, low + 1.0), high - 1.0);
		size = try_keeping(fold, tried);
		if (size.memory > target) {
			high = tried;
			high_memory = size.memory;
		} else if (size.memory < target - target / 16) {
			low = tried;
			low_memory = size.memory;
		} else {
			return size;
		}
	}
	return tried == low ? size : try_keeping(fold, low);
}

/* Copies the kept nodes in their order, and notes where each generation ends among them. */
static int copy_kept(struct fold *fold, struct trie *to)
{
	DEINIT(graft_deinit) struct graft graft = { fold->trie, to };
	const struct trie *from = fold->trie;
	uint32_t node = NODES_BUILT_IN;

	to->births = trie_allocate(to, (from->n_births + 1) * sizeof(*to->births));
	if (!to->births)
		return -ENOMEM;
	for (uint32_t i = 0; i < NODES_BUILT_IN; i++)
		fold->homes[i] = i;
	for (size_t i = 0; i <= from->n_births; i++) {
		struct birth birth = { fold->sheet->generation, fold->n_nodes };

		if (i < from->n_births)
			birth = from->births[i];
		for (; node < birth.end; node++) {
			struct node at = node_at(from, node);

			if (fold->marks[node] & MARK_KEPT)
				fold->homes[node] = trie_child(to, fold->homes[at.parent],
							       graft_name(&graft, at.name));
		}
		birth.end = trie_nodes(to);
		if (!to->n_births || birth.end > to->births[to->n_births - 1].end)
			to->births[to->n_births++] = birth;
	}
	return 0;
}

static void move_rows(struct fold *fold, struct sheet *to)
{
	const struct rows *rows = &fold->sheet->rows;
	DEINIT(rows_deinit) struct rows batch;
	struct row row;

	rows_init(&batch, to->schema);
	for (size_t i = 0; i < rows_count(rows); i++) {
		rows_get(rows, i, &row);
		for (unsigned c = 0; c < rows->n_columns; c++) {
			uint32_t node = row.key[c];

			row.key[c] =
				fold->marks[node] & MARK_KEPT
					? fold->homes[node]
					: trie_child(to->trie,
						     fold->homes[fold->homes[node] - fold->n_nodes],
						     NAME_OTHER);
		}
		rows_append(&batch, row.key, row.values);
		/* In batches, whose searches overlap their cache misses. */
		if (rows_count(&batch) == 4 * CHUNK_ROWS || i + 1 == rows_count(rows)) {
			rows_add_all(&to->rows, &batch);
			to->rows.failures += batch.failures;
			rows_deinit(&batch);
		}
	}
}

static int fold_init(struct fold *fold, const struct sheet *sheet)
{
	*fold = (struct fold){ sheet, sheet->trie, sheet->n_nodes, .n_bits = 4096 };
	while (fold->n_bits < MAX(2 * rows_count(&sheet->rows), sheet->n_names))
		fold->n_bits *= 2;
	fold->weights = calloc(fold->n_nodes, sizeof(*fold->weights));
	fold->marks = calloc(fold->n_nodes, sizeof(*fold->marks));
	fold->homes = calloc(fold->n_nodes, sizeof(*fold->homes));
	fold->bits = malloc(fold->n_bits / 8);
	return fold->weights && fold->marks && fold->homes && fold->bits ? 0 : -ENOMEM;
}

int sheet_fold(struct sheet *sheet, size_t target, task_gone_fn *gone, struct sheet *folded)
{
	DEINIT(fold_deinit) struct fold fold = {};
	struct size size;

	trie_trim(sheet->trie);
	if (fold_init(&fold, sheet) < 0)
		return -ENOMEM;
	weigh(&fold);
	if (gone)
		drop_gone_tasks(&fold, gone);
	size = choose(&fold, target);
	free(TAKE(fold.weights));

	if (sheet_init(folded, sheet->schema) < 0)
		return -ENOMEM;
	if (trie_reserve(folded->trie, size.nodes, size.names) < 0 ||
	    rows_reserve(&folded->rows, size.rows) < 0 || copy_kept(&fold, folded->trie) < 0)
		goto fail;
	move_rows(&fold, folded);
	if (folded->rows.failures || trie_failures(folded->trie))
		goto fail;
	folded->generation = sheet->generation + 1;
	folded->ledger = sheet->ledger;
	ledger_tally(&folded->ledger, "folds", 1);
	ledger_tally(&folded->ledger, "folded_rows",
		     rows_count(&sheet->rows) - rows_count(&folded->rows));
	sheet_settle(folded);
	return 0;
fail:
	sheet_deinit(folded);
	return -ENOMEM;
}

uint32_t trie_lasted(const struct trie *trie, uint64_t generation)
{
	uint32_t end = NODES_BUILT_IN;

	for (size_t i = 0; i < trie->n_births && trie->births[i].generation <= generation; i++)
		end = trie->births[i].end;
	return end;
}
