package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/describe"
	"github.com/bobbin-cluster/bobbin/internal/exit"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func newNodeCommand() *cobra.Command {
	command := &cobra.Command{Use: "node", Short: "List, show, drain and resume nodes"}
	command.AddCommand(newNodeListCommand(), newNodeStatusCommand(), newNodeDrainCommand(), newNodeResumeCommand())
	return command
}

func newNodeListCommand() *cobra.Command {
	return newListing("list", "List the nodes", (*client.Client).Nodes, describe.NewNode, describe.NodeRows)
}

func newNodeStatusCommand() *cobra.Command {
	command := &cobra.Command{Use: "status NODE", Short: "Show a node, and the containers on it that you may see", Args: cobra.ExactArgs(1)}
	output := cli.AddOutputFlag(command)
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, args []string) error {
		node, err := c.NodeStatus(command.Context(), args[0])
		if err != nil {
			return err
		}
		view := describe.NewNode(node)
		view.Containers = describe.Each(node.Containers, describe.NewContainer)
		return output.Print(view, func(t *cli.Table) { describe.NodeDetails(t, node, time.Now()) })
	})
	return command
}

func newNodeDrainCommand() *cobra.Command {
	command := &cobra.Command{Use: "drain NODE", Short: "Keep new containers off a node, and give notice to those on it", Args: cobra.ExactArgs(1)}
	timeout := command.Flags().Duration("timeout", 0, "stop the containers that still run after this long; 0s stops them now (default: let them end)")
	wait := command.Flags().Bool("wait", false, "return only when the node is empty")
	output := cli.AddOutputFlag(command)
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, args []string) error {
		request := &api.DrainNodeRequest{NodeId: args[0]}
		if *timeout < 0 {
			return exit.Usagef("--timeout cannot be negative")
		} else if command.Flags().Changed("timeout") {
			request.TimeoutMs = new(timeout.Milliseconds())
		}
		node, err := c.DrainNode(command.Context(), request)
		if err == nil && *wait {
			node, err = c.WaitDrained(command.Context(), args[0])
		}
		if err != nil {
			return err
		}
		return printNodeState(output, node)
	})
	return command
}

func newNodeResumeCommand() *cobra.Command {
	command := &cobra.Command{Use: "resume NODE", Short: "Let a drained node take containers again", Args: cobra.ExactArgs(1)}
	output := cli.AddOutputFlag(command)
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, args []string) error {
		node, err := c.ResumeNode(command.Context(), args[0])
		if err != nil {
			return err
		}
		return printNodeState(output, node)
	})
	return command
}

func printNodeState(output *cli.Output, node *api.Node) error {
	return output.Print(describe.NewNode(node), func(t *cli.Table) { t.Row(node.GetInfo().GetId(), node.GetState().Text()) })
}
