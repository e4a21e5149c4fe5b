// SPDX-License-Identifier: MIT
// As hot.c, below sort.Slice.
package main

import (
	"os"
	"sort"
	"strconv"
	"syscall"
)

var sink int

func cpuUs() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return (usage.Utime.Nano() + usage.Stime.Nano()) / 1000
}

func weigh() {
	for i := 0; i < 200000; i++ {
		sink += i
	}
}

//go:noinline
func compare(us int64) bool {
	for end := cpuUs() + us; cpuUs() < end; {
		weigh()
	}
	return false
}

//go:noinline
func beside(us int64) {
	for end := cpuUs() + us; cpuUs() < end; {
		weigh()
	}
}

func main() {
	ms, _ := strconv.ParseInt(os.Args[1], 10, 64)
	beside(ms * 250)
	sort.Slice([]int{2, 1}, func(int, int) bool { return compare(ms * 750) })
}
