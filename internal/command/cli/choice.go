package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// An option is one word that a flag takes, and its meaning.
type option[T comparable] struct {
	word  string
	value T
}

// words returns options that are their own meaning.
func words[T ~string](values ...T) (options []option[T]) {
	for _, v := range values {
		options = append(options, option[T]{string(v), v})
	}
	return options
}

// choiceFlag gives cmd a flag that takes one of a few words, which its help and completion list.
func choiceFlag[T comparable](cmd *cobra.Command, target *T, name, usage string, options ...option[T]) {
	c := &choice[T]{target: target, options: options}
	for _, o := range options {
		c.words = append(c.words, o.word)
	}
	cmd.Flags().Var(c, name, usage+": "+strings.Join(c.words, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.words, cobra.ShellCompDirectiveNoFileComp)))
}

type choice[T comparable] struct {
	target  *T
	options []option[T]
	words   []string
}

func (c *choice[T]) Type() string { return "word" }

func (c *choice[T]) String() string {
	if i := slices.IndexFunc(c.options, func(o option[T]) bool { return o.value == *c.target }); i >= 0 {
		return c.words[i]
	}
	return ""
}

func (c *choice[T]) Set(word string) error {
	i := slices.Index(c.words, strings.ToLower(word))
	if i < 0 {
		return fmt.Errorf("choose from %s", strings.Join(c.words, ", "))
	}
	*c.target = c.options[i].value
	return nil
}
