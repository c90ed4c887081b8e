package cli

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer/internal/resource"
)

// resourceFlags gives cmd --threads and --memory. Zero leaves either to the library.
func (a *app) resourceFlags(cmd *cobra.Command) {
	a.threadsFlag(cmd)
	cmd.Flags().Var(&a.memory, "memory", "memory budget, such as 512MB or 4GB (default from the machine)")
}

// threadsFlag gives cmd --threads alone.
func (a *app) threadsFlag(cmd *cobra.Command) {
	cmd.Flags().Var((*threadCount)(&a.threads), "threads", "processor cores to use (default all)")
}

// seedFlag gives cmd --seed.
func (a *app) seedFlag(cmd *cobra.Command) {
	cmd.Flags().Uint64Var(&a.seed, "seed", 0, "seed for random choices")
}

// setResources puts the limits and the notes on the command's context. It also holds the whole process
// to --threads, and has the collector return garbage promptly once the heap nears --memory.
func (a *app) setResources(cmd *cobra.Command, _ []string) {
	cmd.SetContext(resource.With(cmd.Context(), resource.Options{Threads: a.threads, Memory: int64(a.memory), Note: notesOn(a.stderr)}))
	a.running = cmd.Context()
	if a.threads > 0 && a.threads < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(a.threads)
	}
	if a.memory > 0 {
		const runtimeAllowance = 24 << 20 // With the program itself and a last allocation, that stays within 40 MB.
		debug.SetMemoryLimit(int64(a.memory) + runtimeAllowance)
	}
}

type threadCount int

func (n *threadCount) Type() string   { return "int" }
func (n *threadCount) String() string { return strconv.Itoa(int(*n)) }

func (n *threadCount) Set(text string) error {
	const limit = 4096
	v, err := strconv.Atoi(text)
	if err != nil || v < 0 || v > limit {
		return fmt.Errorf("give a whole number from 1 to %d, or 0 for all cores", limit)
	}
	*n = threadCount(v)
	return nil
}

// A byteSize is a number of bytes that reads and prints with a unit.
type byteSize int64

func (b *byteSize) Type() string { return "size" }

func (b byteSize) String() string {
	if b == 0 {
		return "0"
	}
	size, units := float64(b), []string{"bytes", "kB", "MB", "GB", "TB", "PB", "EB"}
	for size >= 999.5 {
		size, units = size/1000, units[1:]
	}
	return fmt.Sprintf("%.3g %s", size, units[0])
}

func (b *byteSize) Set(text string) error {
	units := map[string]float64{
		"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12,
		"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40,
	}
	unit := strings.TrimLeft(text, "0123456789.")
	size, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	size *= units[strings.TrimSuffix(strings.ToLower(strings.TrimSpace(unit)), "b")]
	if err != nil || size < 1 || size > 1<<62 {
		return errors.New("give a size with a unit, such as 512MB, 4GB or 2GiB")
	}
	*b = byteSize(size)
	return nil
}
