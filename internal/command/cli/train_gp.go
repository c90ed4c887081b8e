package cli

import (
	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer"
)

// gpFlags gives cmd the flags of a Gaussian process.
func gpFlags(cmd *cobra.Command, o *mercer.Options) {
	cmd.Flags().Func("noise", "gp's noise `variance` (default learned)", notNegative(&o.Noise))
	cmd.Flags().Func("amplitude", "gp's `factor` on the kernel (default learned)", notNegative(&o.Amplitude))
}
