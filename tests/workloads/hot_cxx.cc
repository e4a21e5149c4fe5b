// SPDX-License-Identifier: MIT
// As hot.c, with the comparison in a template in a namespace.
#include <cstdlib>

#include "spin.h"

namespace shop
{

long quarter_us;

template <typename T> struct Scale {
	[[gnu::always_inline]] static void weigh()
	{
		spin_us(3 * quarter_us);
	}

	[[gnu::noinline]] static int compare(const void *a, const void *b)
	{
		weigh();
		return *static_cast<const T *>(a) - *static_cast<const T *>(b);
	}
};

[[gnu::noinline]] void beside()
{
	spin_us(quarter_us);
}

} // namespace shop

int main(int argc, char **argv)
{
	int pair[] = { 2, 1 };

	shop::quarter_us = argc > 1 ? std::atol(argv[1]) * 250 : 0;
	shop::beside();
	std::qsort(pair, 2, sizeof(pair[0]), shop::Scale<int>::compare);
	return pair[0] != 1;
}
