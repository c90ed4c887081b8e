package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/options/jobopts"
)

// beamFlag returns the value of one of Beam's flags, in lower case.
func beamFlag(name string) string {
	if f := flag.Lookup(name); f != nil {
		return strings.ToLower(f.Value.String())
	}
	return ""
}

// workerBinary returns the program that Beam is to stage for its workers, given the flags and this program's
// system. It is "" if they run in this process. Beam's own choice would compile a package that is no program.
func workerBinary(flagged func(name string) string, system string) (string, error) {
	environment := flagged("environment_type")
	isLocal := slices.Contains([]string{"", "prism", "prismrunner"}, flagged("runner")) && flagged("endpoint") == "" && environment == ""
	if isLocal || environment == "loopback" || slices.Contains([]string{"direct", "directrunner", "dot"}, flagged("runner")) {
		return "", nil
	}
	architecture := "amd64"
	if strings.HasPrefix(flagged("machine_type")+flagged("worker_machine_type"), "t2a") { // Dataflow's Arm machines
		architecture = "arm64"
	}
	if system != "linux/"+architecture {
		return "", fmt.Errorf("this program is for %s, and workers usually run on linux/%s: build mercer-beam for them "+
			"with CGO_ENABLED=0 GOOS=linux GOARCH=%[2]s, and name it with --worker_binary after the --", system, architecture)
	}
	return os.Executable()
}

// chooseWorker sets --worker_binary, unless the user has.
func chooseWorker(system string) (err error) {
	if *jobopts.WorkerBinary == "" {
		*jobopts.WorkerBinary, err = workerBinary(beamFlag, system)
	}
	return err
}
