/* SPDX-License-Identifier: MIT */
#include "fs/render/markup.h"

#include "base/escape.h"

/* What an ASCII character turns into, or NULL if it stays. */
typedef const char *const spellings[128];

static bool is_printable(const unsigned char *bytes, size_t len)
{
	unsigned code;

	if (len == 1)
		return bytes[0] >= ' ' && bytes[0] != 0x7f;
	if (len == 2)
		return bytes[0] != 0xc2 || bytes[1] >= 0xa0;
	if (len != 3)
		return len == 4;
	code = (bytes[0] & 0x0fU) << 12 | (bytes[1] & 0x3fU) << 6 | (bytes[2] & 0x3fU);
	return code < 0xfffe && (code < 0x2028 || code > 0x202e) &&
	       (code < 0x2066 || code > 0x2069);
}

static void add_spelled(struct buffer *out, struct text text, spellings spelling)
{
	size_t plain = 0;

	for (size_t at = 0, len; at < text.len; at += len) {
		const unsigned char *bytes = (const unsigned char *)text.bytes + at;
		bool printable;

		len = *bytes < 0x80
			      ? 1
			      : utf8_char_len((struct text){ text.bytes + at, text.len - at });
		printable = is_printable(bytes, len);
		if (printable && (len > 1 || !spelling[*bytes]))
			continue;
		buffer_add(out, text.bytes + plain, at - plain);
		/* What is left of a longer character is invalid, and so follows it. */
		if (printable)
			buffer_add_string(out, spelling[*bytes]);
		else
			buffer_printf(out, "%%%02X", *bytes);
		len = 1;
		plain = at + 1;
	}
	if (plain < text.len)
		buffer_add(out, text.bytes + plain, text.len - plain);
}

void printable_add_text(struct buffer *out, struct text text)
{
	static spellings none = {};

	add_spelled(out, text, none);
}

void xml_add_text(struct buffer *out, struct text text)
{
	static spellings xml = {
		['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['"'] = "&quot;", ['\''] = "&#39;",
	};

	add_spelled(out, text, xml);
}

void json_add_text(struct buffer *out, struct text text)
{
	static spellings json = {
		['<'] = "\\u003c", ['>'] = "\\u003e", ['&'] = "\\u0026",
		['"'] = "\\\"",	   ['\\'] = "\\\\",
	};

	buffer_add_char(out, '"');
	add_spelled(out, text, json);
	buffer_add_char(out, '"');
}
