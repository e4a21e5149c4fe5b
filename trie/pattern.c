/* SPDX-License-Identifier: MIT */
#include "trie/pattern.h"

#include <ctype.h>

#include "base/array.h"
#include "base/clock.h"

#define SOURCE_MAX 1024
#define NESTING_MAX 16
#define ATOMS_MAX 1024 /* once repeats are written out */
#define ANCHORS_MAX 32
#define EMPTY_WAYS_MAX 256

#define CHECK_EVERY_BYTES 2048
#define FORGET_EVERY_NS (50 * NS_PER_MS)
#define ALLOWED_NS (2 * NS_PER_S)
#define ALLOWED_NS_PER_BYTE 500

static const char special[] = "\\^$.[]|()*+?{}";

/* What a part of a pattern costs to compile. */
struct cost {
	size_t atoms;
	size_t anchors;
	size_t empty_ways; /* in which it can match nothing */
	bool counted;
};

struct scan {
	const char *at;
	const char *refusal;
};

static void refuse(struct scan *scan, const char *refusal)
{
	if (!scan->refusal)
		scan->refusal = refusal;
	scan->at += strlen(scan->at);
}

static void check_cost(struct scan *scan, struct cost cost)
{
	if (cost.atoms > ATOMS_MAX)
		refuse(scan, "is too costly: use smaller counts, for 1024 characters in all");
	if (cost.anchors > ANCHORS_MAX || cost.empty_ways > EMPTY_WAYS_MAX)
		refuse(scan, "is too costly: use fewer anchors and parts that can be empty");
}

static void skip_bracket(struct scan *scan)
{
	const char *at = scan->at;

	at += *at == '^';
	at += *at == ']';
	while (*at && *at != ']') {
		const char *end = NULL;

		if (at[0] == '[' && at[1] && strchr(":.=", at[1]))
			end = strstr(at + 2, (char[]){ at[1], ']', '\0' });
		at = end ? end + 2 : at + 1;
	}
	scan->at = at + (*at == ']');
}

static const struct cost character = { .atoms = 1 };
static const struct cost anchor = { .atoms = 1, .anchors = 1, .empty_ways = 1 };

static struct cost scan_escape(struct scan *scan)
{
	char escaped = *scan->at;

	if (!escaped)
		return character;
	scan->at++;
	if (strchr("<>`'", escaped))
		return anchor;
	if (escaped == 'b' || escaped == 'B')
		return (struct cost){ .atoms = 2, .anchors = 8, .empty_ways = 2 };
	if (isdigit((unsigned char)escaped))
		refuse(scan, "is too costly: do without back-references");
	else if (isalpha((unsigned char)escaped) && !strchr("wWsS", escaped))
		refuse(scan, "has an escape that POSIX lacks: write a class such as [0-9]");
	return character;
}

static size_t scan_number(struct scan *scan)
{
	size_t number = 0;

	for (; isdigit((unsigned char)*scan->at); scan->at++)
		number = MIN(number * 10 + (size_t)(*scan->at - '0'), ATOMS_MAX + 1);
	return number;
}

static struct cost scan_repeat(struct scan *scan, struct cost cost)
{
	char kind = *scan->at++;
	size_t least = kind == '+', copies = least + 1;

	if (kind == '{') {
		least = scan_number(scan);
		scan->at += *scan->at == ',';
		copies = scan_number(scan);
		copies = MAX(copies, least) + (copies == 0);
		if (*scan->at == '}')
			scan->at++;
		else
			refuse(scan, "has a wrong count: write {N} or {N,M}, or \\{ for a brace");
		if (cost.counted)
			refuse(scan, "is too costly: do not put one count within another");
		cost.counted = true;
	}
	if (kind != '?' && (cost.empty_ways || cost.anchors))
		refuse(scan, "is too costly: do not repeat an anchor, or a part that can be empty");
	cost.atoms *= copies;
	cost.empty_ways += least == 0;
	check_cost(scan, cost);
	return cost;
}

/* A group that is still open. */
struct group {
	struct cost cost; /* empty_ways is that of its finished branches */
	size_t branch_empty_ways;
	size_t run_empty_ways; /* of the parts since the last one that cannot be empty */
};

static void add_part(struct scan *scan, struct group *group, struct cost part)
{
	while (*scan->at && strchr("*+?{", *scan->at))
		part = scan_repeat(scan, part);
	group->cost.atoms += part.atoms;
	group->cost.anchors += part.anchors;
	group->cost.counted |= part.counted;
	group->branch_empty_ways *= part.empty_ways;
	group->run_empty_ways = MAX(group->run_empty_ways * part.empty_ways, 1);
	check_cost(scan,
		   (struct cost){ group->cost.atoms, group->cost.anchors, group->run_empty_ways });
}

/* Why the pattern is refused, or NULL. What is merely malformed is left to regcomp(). */
static const char *find_refusal(const char *source)
{
	static const struct group empty = { .branch_empty_ways = 1, .run_empty_ways = 1 };
	struct group groups[NESTING_MAX + 1] = { empty }, *group = groups;
	struct scan scan = { source };

	if (strlen(source) > SOURCE_MAX)
		return "is too long: keep to 1024 bytes";
	while (*scan.at) {
		char next = *scan.at++;

		if (next == '(' && group == &groups[NESTING_MAX]) {
			refuse(&scan, "is too costly: nest 16 groups at most");
		} else if (next == '(') {
			*++group = empty;
		} else if (next == '|') {
			group->cost.empty_ways += group->branch_empty_ways;
			group->branch_empty_ways = group->run_empty_ways = 1;
		} else if (next == ')' && group > groups) {
			group->cost.empty_ways += group->branch_empty_ways;
			group--;
			add_part(&scan, group, group[1].cost);
		} else if (next == '\\') {
			add_part(&scan, group, scan_escape(&scan));
		} else {
			if (next == '[')
				skip_bracket(&scan);
			add_part(&scan, group, next == '^' || next == '$' ? anchor : character);
		}
	}
	return scan.refusal;
}

static int compile(struct pattern *pattern, struct why *why)
{
	int code = regcomp(&pattern->regex, pattern->source, REG_EXTENDED);
	char cause[128];

	pattern->compiled = code == 0;
	if (code == 0)
		return 0;
	if (code == REG_ESPACE)
		return explain_oom(why);
	regerror(code, &pattern->regex, cause, sizeof(cause));
	return explain(why, -ENOENT, "the regex \"%s\" is wrong (%s): write it as for grep -E",
		       pattern->source, cause);
}

int pattern_init(struct pattern *pattern, const char *source, struct why *why)
{
	const char *refusal = find_refusal(source);

	*pattern = (struct pattern){ source };
	if (refusal)
		return explain(why, -ENOENT, "the regex \"%.256s\" %s", source, refusal);
	pattern->started_ns = pattern->compiled_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	return strpbrk(source, special) ? compile(pattern, why) : 0;
}

void pattern_deinit(struct pattern *pattern)
{
	if (pattern->compiled)
		regfree(&pattern->regex);
	pattern->compiled = false;
}

static void keep_to_limits(struct pattern *pattern)
{
	uint64_t now_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	pattern->checked_bytes = pattern->bytes;
	if (now_ns - pattern->started_ns > ALLOWED_NS + pattern->bytes * ALLOWED_NS_PER_BYTE) {
		pattern->err = -ENOENT;
	} else if (now_ns - pattern->compiled_ns > FORGET_EVERY_NS) {
		pattern_deinit(pattern);
		pattern->err = compile(pattern, NULL);
		pattern->compiled_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	}
}

/* Searches from match->rm_so to match->rm_eo. Unless locate is set, it only tells whether. */
static bool search(struct pattern *pattern, const char *bytes, regmatch_t *match, bool locate)
{
	size_t len = (size_t)(match->rm_eo - match->rm_so);
	int code;

	if (!pattern->err && pattern->compiled &&
	    pattern->bytes - pattern->checked_bytes > CHECK_EVERY_BYTES)
		keep_to_limits(pattern);
	if (pattern->err)
		return false;
	if (!pattern->compiled) {
		size_t source_len = strlen(pattern->source);
		const char *found = memmem(bytes + match->rm_so, len, pattern->source, source_len);

		if (found)
			*match = (regmatch_t){ found - bytes, found - bytes + source_len };
		return found;
	}
	/* glibc reports a lack of memory as no match. */
	errno = 0;
	code = regexec(&pattern->regex, bytes, locate, match, REG_STARTEND);
	if (code && errno == ENOMEM)
		pattern->err = -ENOMEM;
	pattern->bytes += len + 1;
	return code == 0;
}

bool pattern_matches(struct pattern *pattern, struct text text)
{
	return search(pattern, text.bytes, &(regmatch_t){ 0, (regoff_t)text.len }, false);
}

void pattern_mask(struct pattern *pattern, struct text text, struct buffer *out)
{
	size_t done = 0;

	for (size_t at = 0; at < text.len;) {
		regmatch_t match = { (regoff_t)at, (regoff_t)text.len };

		if (!search(pattern, text.bytes, &match, true))
			break;
		at = (size_t)MAX(match.rm_eo, match.rm_so + 1);
		if (match.rm_eo == match.rm_so)
			continue;
		buffer_add(out, text.bytes + done, (size_t)match.rm_so - done);
		buffer_add_char(out, '*');
		done = at;
	}
	buffer_add(out, text.bytes + done, text.len - done);
}

int pattern_check(const struct pattern *pattern, struct why *why)
{
	if (pattern->err == -ENOENT)
		return explain(
			why, -ENOENT,
			"the regex \"%s\" is too costly for these rows: anchor it, or use fewer .* and counts",
			pattern->source);
	return pattern->err ? explain_oom(why) : 0;
}
