//go:build manual

package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/bobbin-cluster/bobbin/internal/settings"
)

// Only `make dist` builds this in, which keeps the man page writer out of the daemons' memory.
func init() {
	optionalCommands = append(optionalCommands, &cobra.Command{
		Use: "manual PREFIX", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return writeManual(command.Root(), args[0]) },
	})
}

// writeManual writes the files of a package that come from the commands' definitions.
func writeManual(root *cobra.Command, prefix string) error {
	var errs []error
	in := func(dir, name string) string {
		errs = append(errs, os.MkdirAll(filepath.Join(prefix, dir), 0o755))
		return filepath.Join(prefix, dir, name)
	}
	note := func(err error) { errs = append(errs, err) }
	root.DisableAutoGenTag = true
	note(doc.GenManTree(root, &doc.GenManHeader{Source: "Bobbin", Manual: "Bobbin"}, in("share/man/man1", "")))
	note(root.GenBashCompletionFileV2(in("share/bash-completion/completions", "bobbin"), true))
	note(root.GenZshCompletionFile(in("share/zsh/vendor-completions", "_bobbin")))
	note(root.GenFishCompletionFile(in("share/fish/vendor_completions.d", "bobbin.fish"), true))
	for _, daemon := range []*cobra.Command{newResourceManagerCommand(), newNodeManagerCommand()} {
		root.AddCommand(daemon)
		note(os.WriteFile(in("etc/bobbin", daemon.Name()+".yaml"), []byte(settings.Sample(daemon)), 0o644))
	}
	return errors.Join(errs...)
}
