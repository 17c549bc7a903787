// Package memory tunes the garbage collector for the number of jobs in the process.
package memory

import (
	"os"
	"runtime/debug"
)

const (
	// memoryTarget makes the collector work harder before the process passes 256 MB.
	memoryTarget = 200 << 20
	// memoryPerJob is added to memoryTarget, which alone would keep the collector busy with hundreds of jobs.
	memoryPerJob = 256 << 10
	ballastBytes = 16 << 20
)

// ballast counts as live, so that a small heap is not collected every few megabytes.
// Nothing touches it, so it takes no memory.
var ballast []byte

// TuneCollector is called again when there are more jobs. It leaves the user's own limit alone.
func TuneCollector(jobs int) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	if ballast == nil {
		ballast = make([]byte, ballastBytes)
	}
	debug.SetMemoryLimit(memoryTarget + ballastBytes + int64(jobs)*memoryPerJob)
}
