package cli

import (
	"log/slog"

	"github.com/spf13/cobra"
)

// AddLogFlags gives a daemon --log-level and --log-json, and returns what makes its logger.
func AddLogFlags(command *cobra.Command) func() *slog.Logger {
	var level slog.Level
	command.Flags().TextVar(&level, "log-level", slog.LevelInfo, "the least `level` to log: debug, info, warn or error")
	asJSON := command.Flags().Bool("log-json", false, "log a JSON object a line")
	return func() *slog.Logger {
		options := &slog.HandlerOptions{Level: level}
		if *asJSON {
			return slog.New(slog.NewJSONHandler(command.ErrOrStderr(), options))
		}
		return slog.New(slog.NewTextHandler(command.ErrOrStderr(), options))
	}
}
