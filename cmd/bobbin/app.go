package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/describe"
	"github.com/bobbin-cluster/bobbin/internal/exit"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func newAppCommand() *cobra.Command {
	command := &cobra.Command{Use: "app", Short: "List, show, wait for, kill and retry applications"}
	command.AddCommand(newAppListCommand(), newAppStatusCommand(), newAppWaitCommand(), newAppKillCommand(), newAppRetryCommand(), newAppEventsCommand(), newAppUsageCommand())
	return command
}

// applicationIDs refuses arguments that are not application ids, and a wrong number of them.
func applicationIDs(count cobra.PositionalArgs) cobra.PositionalArgs {
	return cobra.MatchAll(count, func(_ *cobra.Command, args []string) error {
		for _, arg := range args {
			if strings.HasPrefix(arg, "local_") {
				return fmt.Errorf("%s ran without a cluster, so only `bobbin logs`, `app events` and `app retry` know it", arg)
			}
			if _, err := api.ParseApplicationID(arg); err != nil {
				return err
			}
		}
		return nil
	})
}

func newAppListCommand() *cobra.Command {
	var states []string
	filter := new(api.ListApplicationsRequest)
	command := &cobra.Command{Use: "list", Short: "List the applications that you may see, newest first", Args: cobra.NoArgs}
	command.Flags().StringSliceVar(&states, "state", nil, "only those that are accepted, running, finished, failed or killed")
	command.Flags().StringVar(&filter.User, "user", "", "only this user's")
	command.Flags().StringVar(&filter.Queue, "queue", "", "only those in this queue, or below it")
	output := cli.AddOutputFlag(command)
	command.PreRunE = func(*cobra.Command, []string) error {
		for _, name := range states {
			state := api.ApplicationState_value["APPLICATION_STATE_"+strings.ToUpper(name)]
			if state == 0 {
				return fmt.Errorf("--state takes accepted, running, finished, failed or killed, not %q", name)
			}
			filter.States = append(filter.States, api.ApplicationState(state))
		}
		return nil
	}
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
		apps, err := c.List(command.Context(), filter)
		if err != nil {
			return err
		}
		return output.Print(describe.Each(apps, describe.NewApplication), func(t *cli.Table) { describe.ApplicationRows(t, apps, time.Now()) })
	})
	return command
}

func newAppStatusCommand() *cobra.Command {
	command := &cobra.Command{Use: "status ID", Short: "Show an application and its containers", Args: applicationIDs(cobra.ExactArgs(1))}
	output := cli.AddOutputFlag(command)
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, args []string) error {
		app, err := c.StatusWithContainers(command.Context(), args[0])
		if err != nil {
			return err
		}
		view := describe.NewApplication(app)
		view.Containers = describe.Each(app.Containers, describe.NewContainer)
		return output.Print(view, func(t *cli.Table) { describe.ApplicationDetails(t, app, time.Now()) })
	})
	return command
}

func newAppWaitCommand() *cobra.Command {
	command := &cobra.Command{Use: "wait ID", Short: "Wait for an application to end, and exit with its code", Args: applicationIDs(cobra.ExactArgs(1))}
	timeout := command.Flags().Duration("timeout", 0, "give up after this long, leaving the application as it is")
	output := cli.AddOutputFlag(command)
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, args []string) error {
		ctx := command.Context()
		if *timeout != 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, *timeout)
			defer cancel()
		}
		app, err := c.Wait(ctx, args[0])
		if errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("%s has not ended after %s", args[0], *timeout)
		}
		if err == nil {
			err = output.Print(describe.NewApplication(app), func(t *cli.Table) { t.Row(app.Id, app.FinalStatus.Text()) })
		}
		if err == nil && app.ExitCode != 0 {
			err = &exit.Error{Code: int(app.ExitCode), Err: fmt.Errorf("%s %s", app.Id, describe.Outcome(app))}
		}
		return err
	})
	return command
}

func newAppKillCommand() *cobra.Command {
	command := &cobra.Command{Use: "kill ID...", Short: "Kill applications, and wait until their containers are gone", Args: applicationIDs(cobra.MinimumNArgs(1))}
	noWait := command.Flags().Bool("no-wait", false, "return as soon as the kills are acknowledged")
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, args []string) error {
		var failures []error
		var stopping []string
		for _, id := range args {
			app, err := c.Kill(command.Context(), id)
			if errors.Is(err, client.ErrUnavailable) {
				return err
			} else if err != nil {
				failures = append(failures, err)
				continue
			}
			fmt.Fprintln(command.OutOrStdout(), app.Id, app.State.Text())
			if app.LiveContainers > 0 && !*noWait {
				stopping = append(stopping, id)
			}
		}
		for _, id := range stopping {
			for _, err := range c.Watch(command.Context(), id) {
				failures = append(failures, err)
			}
		}
		return errors.Join(failures...)
	})
	return command
}

func newAppUsageCommand() *cobra.Command {
	return newListing("usage", "Show the core- and memory-seconds used, by user and queue", (*client.Client).Usage, describe.NewAccount, describe.AccountRows)
}
