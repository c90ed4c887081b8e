// Mercer checks kernels, computes their spectra, and learns with them. Run "mercer help" for its commands.
package main

import (
	"os"

	"github.com/mercer-kernels/mercer/internal/command/cli"
)

func main() { os.Exit(cli.Main()) }
