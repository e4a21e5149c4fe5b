// SPDX-License-Identifier: MIT
// Writes KIND-a and KIND-b, for Go's heap, mutex and goroutine profiles, with work in between.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var kept [][]byte

//go:noinline
func allocateEarly() { kept = append(kept, make([]byte, 4096)) }

//go:noinline
func allocateAlways() { kept = append(kept, make([]byte, 8192)) }

//go:noinline
func allocateLate() { kept = append(kept, make([]byte, 16384)) }

func contend(rounds int) {
	var lock sync.Mutex
	var done sync.WaitGroup
	for thread := 0; thread < 3; thread++ {
		done.Add(1)
		go func() {
			defer done.Done()
			for i := 0; i < rounds; i++ {
				lock.Lock()
				time.Sleep(200 * time.Microsecond)
				lock.Unlock()
			}
		}()
	}
	done.Wait()
}

func save(suffix string) {
	// A heap profile is as of the cycle before the last.
	runtime.GC()
	runtime.GC()
	for _, kind := range []string{"heap", "mutex", "goroutine"} {
		file, err := os.Create(kind + suffix)
		if err != nil || pprof.Lookup(kind).WriteTo(file, 0) != nil || file.Close() != nil {
			panic("cannot write " + kind)
		}
	}
}

func main() {
	runtime.MemProfileRate = 1
	runtime.SetMutexProfileFraction(1)
	stop := make(chan bool)
	for i := 0; i < 100; i++ {
		allocateEarly()
		allocateAlways()
		go func() { <-stop }()
	}
	contend(10)
	save("-a")

	kept = nil
	close(stop)
	for i := 0; i < 30; i++ {
		allocateAlways()
		allocateLate()
	}
	contend(20)
	save("-b")
}
