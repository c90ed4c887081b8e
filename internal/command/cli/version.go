package cli

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

type versionReport struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
	Vector   string `json:"vector"`
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Show the version, and the vector instructions in use",
		Args:  arguments,
		RunE: func(*cobra.Command, []string) error {
			v := versionReport{"unknown", runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, simd.Best().String()}
			if build, ok := debug.ReadBuildInfo(); ok {
				v.Version = build.Main.Version
			}
			return a.report(v, func(w io.Writer) {
				fmt.Fprintf(w, "mercer\t%s\nbuilt with\t%s for %s\nvector path\t%s\n", v.Version, v.Go, v.Platform, v.Vector)
			})
		},
	}
}
