package main

import (
	"os"
	"strings"
	"testing"
)

func TestTheWorkerIsThisProgramWhereItFits(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	type flags map[string]string
	for _, c := range []struct {
		flags
		system, want, refusal string
	}{
		{flags{}, "darwin/arm64", "", ""},
		{flags{"runner": "flink", "environment_type": "loopback"}, "darwin/arm64", "", ""},
		{flags{"runner": "flink"}, "linux/amd64", self, ""},
		{flags{"endpoint": "localhost:8073"}, "linux/amd64", self, ""},
		{flags{"runner": "flink"}, "darwin/arm64", "", "GOARCH=amd64, and name it with --worker_binary"},
		{flags{"runner": "dataflow", "machine_type": "t2a-standard-1"}, "linux/amd64", "", "GOARCH=arm64"},
		{flags{"runner": "dataflow", "machine_type": "t2a-standard-1"}, "linux/arm64", self, ""},
	} {
		got, err := workerBinary(func(name string) string { return c.flags[name] }, c.system)
		if got != c.want || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%v on %s: got %q, %v", c.flags, c.system, got, err)
		}
	}
}
