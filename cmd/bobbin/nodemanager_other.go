//go:build !linux

package main

import (
	"errors"

	"github.com/spf13/cobra"
)

func newNodeManagerCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "nodemanager",
		Short:              "Run containers on this machine (Linux only)",
		DisableFlagParsing: true,
		RunE:               func(*cobra.Command, []string) error { return errors.New("a node manager runs only on Linux") },
	}
}
