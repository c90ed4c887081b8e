// Mercer-beam fits ridge to many files, and scores them with any model, on Apache Beam.
// Run "mercer-beam help" for its commands.
package main

import (
	"flag"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"

	"github.com/mercer-kernels/mercer/internal/command/cli"
)

var verbose = flag.Bool("verbose", false, "Show Beam's log and the whole of its errors.")

func main() {
	own, beams := split(os.Args[1:])
	_ = flag.CommandLine.Parse(beams) // It exits on an error.
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "mercer: %q is not a flag of Beam: put it before the --\n", flag.Arg(0))
		os.Exit(2)
	}
	beam.Init() // In a worker, it never returns.
	if !*verbose {
		slog.SetDefault(slog.New(notesOnly{}))
		log.SetLogger(new(lastWords))
	}
	os.Exit(cli.ClusterMain(cluster{}, own))
}

// split parts the command's arguments from Beam's. A runner starts a worker with only the latter.
func split(args []string) (own, beams []string) {
	if len(args) > 0 && strings.HasPrefix(args[0], "--worker") {
		return nil, args
	}
	if at := slices.Index(args, "--"); at >= 0 {
		return args[:at], args[at+1:]
	}
	return args, nil
}
