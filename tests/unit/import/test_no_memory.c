/* SPDX-License-Identifier: MIT */
/* Each allocation fails in its turn. The result must be -ENOMEM, or else just as without that. */
#include "tests/unit/import/checks.h"
#include "tests/unit/import/live.h"
#include "tests/unit/import/message.h"

static long until_failure = -1;

static bool fails(void)
{
	return until_failure >= 0 && until_failure-- == 0;
}

#define WRAP(function, parameters, arguments)                        \
	void *__real_##function parameters;                          \
	void *__wrap_##function parameters;                          \
	void *__wrap_##function parameters                           \
	{                                                            \
		return fails() ? NULL : __real_##function arguments; \
	}

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(reallocarray, (void *old, size_t count, size_t size), (old, count, size))

/* Makes allocation number nth fail, if there is one, and gives its result as bytes. */
typedef int attempt_fn(const void *subject, long nth, struct buffer *out, bool *failed);

static bool disarm(void)
{
	bool failed = until_failure < 0;

	until_failure = -1;
	return failed;
}

static void fail_each(attempt_fn *attempt, const void *subject)
{
	DEINIT(buffer_deinit) struct buffer expected = {};
	size_t refusals = 0;
	bool failed;

	assert_int_equal(attempt(subject, -1, &expected, &failed), 0);
	for (long nth = 0; failed; nth++) {
		DEINIT(buffer_deinit) struct buffer out = {};
		int err = attempt(subject, nth, &out, &failed);

		refusals += err == -ENOMEM;
		if (err != -ENOMEM &&
		    (err || !text_equal(buffer_text(&out), buffer_text(&expected))))
			fail_msg("allocation %ld gave %d and:\n%s", nth, err, buffer_string(&out));
	}
	assert_true(refusals > 5);
}

static int attempt_import(const void *file, long nth, struct buffer *out, bool *failed)
{
	DEINIT(bundle_deinit) struct bundle bundle = {};
	struct why why;
	int err;

	until_failure = nth;
	err = import_bytes(buffer_text(file), NULL, &bundle, &why);
	*failed = disarm();
	describe_bundle(&bundle, out);
	assert_true(!err || !out->len);
	return err;
}

static int attempt_render(const void *render, long nth, struct buffer *out, bool *failed)
{
	DEINIT(bundle_deinit) struct bundle bundle = live_bundle();
	int err;

	until_failure = nth;
	err = (*(render_fn *const *)render)(&(struct render_input){ &bundle }, out, NULL);
	*failed = disarm();
	return err ? err : out->err;
}

static void collapsed_text_is_imported_whole_or_not_at_all(void **state)
{
	DEINIT(buffer_deinit) struct buffer text = {}, file = {};

	(void)state;
	buffer_add_string(&text, "#a 1\nmain;a%3Bb 2.5\nnonsense\n");
	add_repeated(&text, "frame;", 30000);
	buffer_add_string(&text, "leaf 3\n");
	add_gzip(&file, buffer_text(&text));
	fail_each(attempt_import, &file);
}

static void pprof_is_imported_whole_or_not_at_all(void **state)
{
	DEINIT(message_deinit) struct message message = { .first_id = 9, .id_step = 3 };

	(void)state;
	message_add_types(&message, "a/b:bytes,samples");
	message_add_sample(&message, "main;outer>inner;@/lib/a.so", "1,2", "by=x,by=y,n#5:ms");
	message_add_sample(&message, "main;malloc", "3,4", "");
	message_add_number(&message, PROFILE_COMMENT, message_string(&message, "a comment"));
	message_add_number(&message, PROFILE_DROP_FRAMES, message_string(&message, "m.lloc"));
	message_file(&message, false);
	fail_each(attempt_import, &message.file);
}

static void a_saved_file_is_imported_whole_or_not_at_all(void **state)
{
	DEINIT(buffer_deinit) struct buffer file = {};

	(void)state;
	add_file(&file, TEST_DATA "/version-1.pb.gz");
	fail_each(attempt_import, &file);
}

static void exports_are_whole_or_fail(void **state)
{
	static render_fn *const renderers[] = { render_pprof, render_prometheus };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(renderers); i++)
		fail_each(attempt_render, &renderers[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(collapsed_text_is_imported_whole_or_not_at_all),
		cmocka_unit_test(pprof_is_imported_whole_or_not_at_all),
		cmocka_unit_test(a_saved_file_is_imported_whole_or_not_at_all),
		cmocka_unit_test(exports_are_whole_or_fail),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
