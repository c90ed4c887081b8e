package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath())
}

// arguments checks a command's arguments against its Use line, such as "gram KERNEL DATA [OTHER] -o FILE".
func arguments(cmd *cobra.Command, args []string) error {
	names := argumentNames(cmd)
	if len(args) > len(names) {
		return usageError(cmd, fmt.Errorf("%q is one argument too many; a formula or a name with spaces needs quotes", args[len(names)]))
	}
	if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
		return usageError(cmd, fmt.Errorf("%s is missing from: mercer %s", names[len(args)], cmd.Use))
	}
	return nil
}

func argumentNames(cmd *cobra.Command) []string {
	names := strings.Fields(cmd.Use)[1:]
	if end := slices.IndexFunc(names, func(w string) bool { return strings.Contains(w[:min(2, len(w))], "-") }); end >= 0 {
		return names[:end]
	}
	return names
}

// shieldFormula keeps a formula such as -r from being taken for a flag, where a command's first
// argument is KERNEL. It moves all of that command's arguments behind a "--".
func shieldFormula(root *cobra.Command, args []string) []string {
	at := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	if at < 0 {
		return args
	}
	cmd, _, err := root.Find(args[:at+1])
	if err != nil || !strings.Contains(strings.Join(argumentNames(cmd), " "), "KERNEL") {
		return args
	}
	flags, positional := slices.Clone(args[:at+1]), []string{"--"}
	for i := at + 1; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			positional = append(positional, args[i+1:]...)
			break
		}
		isFlag, takesValue := classify(cmd, arg, len(positional) == 1)
		switch {
		case !isFlag:
			positional = append(positional, arg)
		case !takesValue:
			flags = append(flags, arg)
		case i+1 == len(args):
			return append(flags, arg) // The flag parser reports the missing value.
		default:
			flags = append(flags, arg, args[i+1])
			i++
		}
	}
	return append(flags, positional...)
}

// classify reports whether arg is a flag of cmd, and whether the next argument is its value.
func classify(cmd *cobra.Command, arg string, formulaNext bool) (isFlag, takesValue bool) {
	if name, ok := strings.CutPrefix(arg, "--"); ok {
		flag := cmd.Flag(name)
		return true, flag != nil && flag.NoOptDefVal == ""
	}
	if len(arg) < 2 || arg[0] != '-' {
		return false, false
	}
	if flag := cmd.Flags().ShorthandLookup(arg[1:2]); flag != nil && len(arg) == 2 {
		return true, flag.NoOptDefVal == ""
	}
	return !formulaNext || arg == "-h" || strings.HasPrefix(arg[2:], "="), false
}
