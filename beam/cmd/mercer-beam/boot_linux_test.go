package main

import (
	"context"
	"flag"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/apache/beam/sdks/v2/go/container/tools"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/artifact"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/util/grpcx"
)

func init() { commands["boot"] = boot }

// boot does what Beam's container does on a cluster: it fetches the staged program from the runner, and becomes it.
func boot() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	flags := flag.NewFlagSet("boot", flag.ExitOnError)
	quoted, endpoint := flags.String("id", "", ""), flags.String("provision_endpoint", "", "")
	check(flags.Parse(os.Args[1:]))
	id := strings.Trim(*quoted, "'")
	ctx := grpcx.WriteWorkerID(context.Background(), id)
	info, err := tools.ProvisionInfo(ctx, *endpoint)
	check(err)
	staged, err := artifact.Materialize(ctx, info.GetArtifactEndpoint().GetUrl(), info.GetDependencies(), info.GetRetrievalToken(), "staged")
	check(err)
	name, _ := artifact.MustExtractFilePayload(staged[0])
	const program = "staged/mercer-beam" // The test binary goes by its name.
	check(os.Rename(filepath.Join("staged", name), program))
	check(os.Chmod(program, 0o755))

	// A worker waits to be killed, so it must die with the runner.
	runtime.LockOSThread()
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL), 0); errno != 0 {
		check(errno)
	}
	check(syscall.Exec(program, []string{
		program, "--worker=true", "--id=" + id,
		"--logging_endpoint=" + info.GetLoggingEndpoint().GetUrl(), "--control_endpoint=" + info.GetControlEndpoint().GetUrl(),
	}, os.Environ()))
}
