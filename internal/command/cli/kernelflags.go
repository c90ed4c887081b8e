package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/kernel"
)

// kernelFlags holds --set, which gives values to a formula's parameters.
type kernelFlags struct {
	settings []string
}

func (f *kernelFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.settings, "set", nil, "give a parameter of the kernel a value, as `NAME=VALUE` (repeatable)")
}

// parse reads a formula and applies --set. Parameters that it does not mention stay free.
func (f *kernelFlags) parse(formula string) (*kernel.Kernel, error) {
	k, err := kernel.Parse(formula)
	if err != nil {
		return nil, err
	}
	for _, setting := range f.settings {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return nil, fmt.Errorf("--set %s has no value: write it as NAME=VALUE", setting)
		}
		if k, err = lang.BindText(k, strings.TrimSpace(name), value); err != nil {
			return nil, fmt.Errorf("--set %s: %w", setting, err)
		}
	}
	return k, nil
}

// parseBound is parse for a command that needs a value for every parameter.
func (f *kernelFlags) parseBound(formula string) (*kernel.Kernel, error) {
	k, err := f.parse(formula)
	if err != nil {
		return nil, err
	}
	return k, lang.CheckBound(k)
}
